CREATE TABLE audit (
    seq bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    trace_id text NOT NULL,
    kind text NOT NULL,
    tool_name text NOT NULL,
    tool_set text NOT NULL,
    symbol text,
    reason text NOT NULL,
    args_json json NOT NULL,
    result_json json NOT NULL,
    blocked integer NOT NULL,
    block_code text,
    block_reason text,
    record_json text NOT NULL
);
ALTER TABLE audit ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME audit_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE bridle_log (
    schema_version integer NOT NULL
);
CREATE TABLE tier_events (
    audit_seq bigint NOT NULL,
    step integer NOT NULL,
    trace_id text NOT NULL,
    hook text NOT NULL,
    decision text NOT NULL,
    reason text NOT NULL
);
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (1, '2026-09-24 12:00:00+00', 't1', 'place_order', 'place_order', 'gate', 'ETH', 'breakout retest', '{"token":"ETH","symbol":"ETH","side":"buy","sizeUsd":1000,"limitPrice":2502.5,"marketable":true,"reduceOnly":false,"tif":"Ioc","stopLoss":2450,"riskUsd":21}', '{"sizing":{"strategy":"fixed_fraction","proposedUsd":2000,"sizeUsd":1000,"clipped":true},"risk":{"allowed":true},"outcome":{"kind":"filled","oid":1,"totalSize":"0.4","avgPrice":"2500"}}', 0, NULL, NULL, '{"v":1,"id":"a1","time":"2026-09-24T12:00:00.000Z","tool":"place_order","reason":"breakout retest","traceId":"t1","request":{"symbol":"ETH","side":"buy","sizeUsd":1000,"limitPrice":2502.5,"marketable":true,"reduceOnly":false,"tif":"Ioc","stopLoss":2450,"riskUsd":21},"context":{"accountValueUsd":10000,"realizedPnlTodayUsd":0,"dayResultUsd":0,"positionsUsd":{}},"sizing":{"strategy":"fixed_fraction","proposedUsd":2000,"sizeUsd":1000,"clipped":true},"stages":[{"hook":"sizing","decision":"clip"},{"hook":"floor","decision":"allow"}],"risk":{"allowed":true},"outcome":{"kind":"filled","oid":1,"totalSize":"0.4","avgPrice":"2500"}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (2, '2026-09-24 12:05:00+00', 'a2', 'place_order', 'place_order', 'gate', 'ETH', 'doubling up', '{"token":"ETH","symbol":"ETH","side":"buy","sizeUsd":900,"limitPrice":2510,"marketable":false,"reduceOnly":false,"tif":"Gtc","stopLoss":2450,"riskUsd":21.51}', '{"risk":{"allowed":false,"code":"EXPOSURE_TOO_LARGE","detail":"ETH exposure would be $1,904, over the cap of $1,500"}}', 1, 'EXPOSURE_TOO_LARGE', 'EXPOSURE_TOO_LARGE: ETH exposure would be $1,904, over the cap of $1,500', '{"v":1,"id":"a2","time":"2026-09-24T12:05:00.000Z","tool":"place_order","reason":"doubling up","request":{"symbol":"ETH","side":"buy","sizeUsd":900,"limitPrice":2510,"marketable":false,"reduceOnly":false,"tif":"Gtc","stopLoss":2450,"riskUsd":21.51},"context":{"accountValueUsd":10003.55,"realizedPnlTodayUsd":-0.45,"positionsUsd":{"ETH":1004}},"stages":[{"hook":"exposure","decision":"block","reason":"ETH exposure would be $1,904, over the cap of $1,500"}],"risk":{"allowed":false,"code":"EXPOSURE_TOO_LARGE","detail":"ETH exposure would be $1,904, over the cap of $1,500"}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (3, '2026-09-24 13:00:00+00', 'a3', 'set_stop_loss', 'set_stop_loss', 'gate', 'ETH', 'under the higher low', '{"token":"ETH","symbol":"ETH","side":"sell","size":0.4,"triggerPrice":2470,"replaces":[2]}', '{"risk":{"allowed":true},"outcome":{"kind":"resting","oid":3}}', 0, NULL, NULL, '{"v":1,"id":"a3","time":"2026-09-24T13:00:00.000Z","tool":"set_stop_loss","reason":"under the higher low","request":{"symbol":"ETH","side":"sell","size":0.4,"triggerPrice":2470,"replaces":[2]},"risk":{"allowed":true},"outcome":{"kind":"resting","oid":3}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (4, '2026-09-24 14:00:00+00', 'a4', 'hold', 'hold', 'gate', NULL, 'no setup', '{}', '{}', 0, NULL, NULL, '{"v":1,"id":"a4","time":"2026-09-24T14:00:00.000Z","tool":"hold","reason":"no setup","request":{}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (5, '2026-09-24 14:30:00+00', 't2', 'tool_call', 'get_book', 'market', NULL, '', '{"token":"ETH","symbol":"ETH"}', '{"result":{"mid":2480}}', 0, NULL, NULL, '{"v":1,"id":"a5","time":"2026-09-24T14:30:00.000Z","tool":"tool_call","reason":"","traceId":"t2","request":{},"call":{"name":"get_book","toolSet":"market","args":{"symbol":"ETH"},"result":{"mid":2480}}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (6, '2026-09-24 15:00:00.12+00', 'a6', 'exchange_fill', 'exchange_fill', 'gate', 'ETH', 'Not an agent decision: a stop-loss fired.', '{"token":"ETH","kind":"stop_loss","symbol":"ETH","side":"sell","orderId":3,"filledAt":"2026-09-24T15:00:00.000Z","fillTimes":["2026-09-24T15:00:00.000Z"],"fillIds":["f2"],"realizedPnlUsd":-12.4,"feeUsd":0.44}', '{"outcome":{"kind":"filled","oid":3,"totalSize":"0.4","avgPrice":"2469"}}', 0, NULL, NULL, '{"v":1,"id":"a6","time":"2026-09-24T15:00:00.120Z","tool":"exchange_fill","reason":"Not an agent decision: a stop-loss fired.","request":{"kind":"stop_loss","symbol":"ETH","side":"sell","orderId":3,"filledAt":"2026-09-24T15:00:00.000Z","fillTimes":["2026-09-24T15:00:00.000Z"],"fillIds":["f2"],"realizedPnlUsd":-12.4,"feeUsd":0.44},"outcome":{"kind":"filled","oid":3,"totalSize":"0.4","avgPrice":"2469"}}');
INSERT INTO audit OVERRIDING SYSTEM VALUE VALUES (7, '2026-09-25 00:00:00+00', 'a7', 'day_end', 'day_end', 'gate', NULL, 'The UTC day ended.', '{"date":"2026-09-24","resultUsd":-13.29,"limitUsd":500,"realizedPnlUsd":-12.4,"feeUsd":0.89,"fundingUsd":0}', '{}', 0, NULL, NULL, '{"v":1,"id":"a7","time":"2026-09-25T00:00:00.000Z","tool":"day_end","reason":"The UTC day ended.","byGate":true,"request":{"date":"2026-09-24","resultUsd":-13.29,"limitUsd":500,"realizedPnlUsd":-12.4,"feeUsd":0.89,"fundingUsd":0}}');
INSERT INTO bridle_log VALUES (1);
INSERT INTO tier_events VALUES (1, 1, 't1', 'sizing', 'clip', '');
INSERT INTO tier_events VALUES (1, 2, 't1', 'floor', 'allow', '');
INSERT INTO tier_events VALUES (2, 1, 'a2', 'exposure', 'block', 'ETH exposure would be $1,904, over the cap of $1,500');
SELECT pg_catalog.setval('audit_seq_seq', 7, true);
ALTER TABLE ONLY audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY tier_events
    ADD CONSTRAINT tier_events_pkey PRIMARY KEY (audit_seq, step);
CREATE INDEX audit_created_at ON audit USING btree (created_at);
CREATE INDEX audit_trace_id ON audit USING btree (trace_id);
CREATE INDEX tier_events_trace_id ON tier_events USING btree (trace_id);
ALTER TABLE ONLY tier_events
    ADD CONSTRAINT tier_events_audit_seq_fkey FOREIGN KEY (audit_seq) REFERENCES audit(seq) ON DELETE CASCADE;
