BEGIN TRANSACTION;
CREATE TABLE audit (
	seq          INTEGER PRIMARY KEY,
	created_at   TEXT NOT NULL,
	trace_id     TEXT NOT NULL,
	kind         TEXT NOT NULL,
	tool_name    TEXT NOT NULL,
	tool_set     TEXT NOT NULL,
	symbol       TEXT,
	reason       TEXT NOT NULL,
	args_json    TEXT NOT NULL,
	result_json  TEXT NOT NULL,
	blocked      INTEGER NOT NULL,
	block_code   TEXT,
	block_reason TEXT,
	record_json  TEXT NOT NULL
);
INSERT INTO "audit" VALUES(1,'2026-09-24T12:00:00.000Z','t1','place_order','place_order','trade','ETH','breakout retest','{"token":"ETH","symbol":"ETH","side":"buy","sizeUsd":1000,"limitPrice":2502.5,"marketable":true,"reduceOnly":false,"tif":"Ioc","stopLoss":2450,"riskUsd":21}','{"sizing":{"strategy":"fixed_fraction","proposedUsd":2000,"sizeUsd":1000,"clipped":true},"risk":{"allowed":true},"outcome":{"kind":"filled","oid":1,"totalSize":"0.4","avgPrice":"2500"}}',0,NULL,NULL,'{"v":1,"id":"a1","time":"2026-09-24T12:00:00.000Z","tool":"place_order","reason":"breakout retest","traceId":"t1","request":{"symbol":"ETH","side":"buy","sizeUsd":1000,"limitPrice":2502.5,"marketable":true,"reduceOnly":false,"tif":"Ioc","stopLoss":2450,"riskUsd":21},"context":{"accountValueUsd":10000,"realizedPnlTodayUsd":0,"dayResultUsd":0,"positionsUsd":{}},"sizing":{"strategy":"fixed_fraction","proposedUsd":2000,"sizeUsd":1000,"clipped":true},"stages":[{"hook":"sizing","decision":"clip"},{"hook":"floor","decision":"allow"}],"risk":{"allowed":true},"outcome":{"kind":"filled","oid":1,"totalSize":"0.4","avgPrice":"2500"}}');
INSERT INTO "audit" VALUES(2,'2026-09-24T12:05:00.000Z','a2','place_order','place_order','trade','ETH','doubling up','{"token":"ETH","symbol":"ETH","side":"buy","sizeUsd":900,"limitPrice":2510,"marketable":false,"reduceOnly":false,"tif":"Gtc","stopLoss":2450,"riskUsd":21.51}','{"risk":{"allowed":false,"code":"EXPOSURE_TOO_LARGE","detail":"ETH exposure would be $1,904, over the cap of $1,500"}}',1,'EXPOSURE_TOO_LARGE','EXPOSURE_TOO_LARGE: ETH exposure would be $1,904, over the cap of $1,500','{"v":1,"id":"a2","time":"2026-09-24T12:05:00.000Z","tool":"place_order","reason":"doubling up","request":{"symbol":"ETH","side":"buy","sizeUsd":900,"limitPrice":2510,"marketable":false,"reduceOnly":false,"tif":"Gtc","stopLoss":2450,"riskUsd":21.51},"context":{"accountValueUsd":10003.55,"realizedPnlTodayUsd":-0.45,"positionsUsd":{"ETH":1004}},"stages":[{"hook":"exposure","decision":"block","reason":"ETH exposure would be $1,904, over the cap of $1,500"}],"risk":{"allowed":false,"code":"EXPOSURE_TOO_LARGE","detail":"ETH exposure would be $1,904, over the cap of $1,500"}}');
INSERT INTO "audit" VALUES(3,'2026-09-24T13:00:00.000Z','a3','set_stop_loss','set_stop_loss','trade','ETH','under the higher low','{"token":"ETH","symbol":"ETH","side":"sell","size":0.4,"triggerPrice":2470,"replaces":[2]}','{"risk":{"allowed":true},"outcome":{"kind":"resting","oid":3}}',0,NULL,NULL,'{"v":1,"id":"a3","time":"2026-09-24T13:00:00.000Z","tool":"set_stop_loss","reason":"under the higher low","request":{"symbol":"ETH","side":"sell","size":0.4,"triggerPrice":2470,"replaces":[2]},"risk":{"allowed":true},"outcome":{"kind":"resting","oid":3}}');
INSERT INTO "audit" VALUES(4,'2026-09-24T14:00:00.000Z','a4','hold','hold','gate',NULL,'no setup','{}','{}',0,NULL,NULL,'{"v":1,"id":"a4","time":"2026-09-24T14:00:00.000Z","tool":"hold","reason":"no setup","request":{}}');
INSERT INTO "audit" VALUES(5,'2026-09-24T14:30:00.000Z','t2','tool_call','get_book','market',NULL,'','{"token":"ETH","symbol":"ETH"}','{"result":{"mid":2480}}',0,NULL,NULL,'{"v":1,"id":"a5","time":"2026-09-24T14:30:00.000Z","tool":"tool_call","reason":"","traceId":"t2","request":{},"call":{"name":"get_book","toolSet":"market","args":{"symbol":"ETH"},"result":{"mid":2480}}}');
INSERT INTO "audit" VALUES(6,'2026-09-24T15:00:00.120Z','a6','exchange_fill','exchange_fill','gate','ETH','Not an agent decision: a stop-loss fired.','{"token":"ETH","kind":"stop_loss","symbol":"ETH","side":"sell","orderId":3,"filledAt":"2026-09-24T15:00:00.000Z","fillTimes":["2026-09-24T15:00:00.000Z"],"fillIds":["f2"],"realizedPnlUsd":-12.4,"feeUsd":0.44}','{"outcome":{"kind":"filled","oid":3,"totalSize":"0.4","avgPrice":"2469"}}',0,NULL,NULL,'{"v":1,"id":"a6","time":"2026-09-24T15:00:00.120Z","tool":"exchange_fill","reason":"Not an agent decision: a stop-loss fired.","request":{"kind":"stop_loss","symbol":"ETH","side":"sell","orderId":3,"filledAt":"2026-09-24T15:00:00.000Z","fillTimes":["2026-09-24T15:00:00.000Z"],"fillIds":["f2"],"realizedPnlUsd":-12.4,"feeUsd":0.44},"outcome":{"kind":"filled","oid":3,"totalSize":"0.4","avgPrice":"2469"}}');
INSERT INTO "audit" VALUES(7,'2026-09-25T00:00:00.000Z','a7','day_end','day_end','gate',NULL,'The UTC day ended.','{"date":"2026-09-24","resultUsd":-13.29,"limitUsd":500,"realizedPnlUsd":-12.4,"feeUsd":0.89,"fundingUsd":0}','{}',0,NULL,NULL,'{"v":1,"id":"a7","time":"2026-09-25T00:00:00.000Z","tool":"day_end","reason":"The UTC day ended.","byGate":true,"request":{"date":"2026-09-24","resultUsd":-13.29,"limitUsd":500,"realizedPnlUsd":-12.4,"feeUsd":0.89,"fundingUsd":0}}');
CREATE TABLE bridle_log (schema_version INTEGER NOT NULL);
INSERT INTO "bridle_log" VALUES(2);
CREATE TABLE tier_events (
	audit_seq BIGINT NOT NULL REFERENCES audit ON DELETE CASCADE,
	step      INTEGER NOT NULL,
	trace_id  TEXT NOT NULL,
	hook      TEXT NOT NULL,
	decision  TEXT NOT NULL,
	reason    TEXT NOT NULL,
	PRIMARY KEY (audit_seq, step)
);
INSERT INTO "tier_events" VALUES(1,1,'t1','sizing','clip','');
INSERT INTO "tier_events" VALUES(1,2,'t1','floor','allow','');
INSERT INTO "tier_events" VALUES(2,1,'a2','exposure','block','ETH exposure would be $1,904, over the cap of $1,500');
CREATE INDEX audit_created_at ON audit (created_at);
CREATE INDEX audit_trace_id ON audit (trace_id);
CREATE INDEX tier_events_trace_id ON tier_events (trace_id);
COMMIT;
