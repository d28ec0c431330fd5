package hyperliquidtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The hashes are those of the official Python SDK's signing code.
func TestHashesMatchTheSDK(t *testing.T) {
	const (
		order   = `{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}`
		orders  = `{"type":"order","orders":[` + order
		cloid   = `"0x00000000000000000000000000000001"`
		delayed = `1700000000000`
	)
	for _, v := range []struct{ action, nonce, hash string }{
		{`{"type":"order","orders":[{"a":4,"b":true,"p":"1670.1","s":"0.0147","r":false,"t":{"limit":{"tif":"Ioc"}}}],"grouping":"na"}`, "1677777606040", "0x0fcbeda5ae3c4950a548021552a4fea2226858c4453571bf3f24ba017eac2908"},
		{orders + `}],"grouping":"na"}`, "0", "0x884f2c32bb6dbdd65f6033e32fb28c0cb6f5b345db0f6471fd3366d85c9252c1"},
		{`{"grouping":"na","orders":[{"s":"100.0","p":"1e2","a":1,"b":true,"t":{"limit":{"tif":"Gtc"}}}],"type":"order"}`, "0", "0x884f2c32bb6dbdd65f6033e32fb28c0cb6f5b345db0f6471fd3366d85c9252c1"},
		{orders + `,"c":` + cloid + `}],"grouping":"na"}`, "0", "0x0ba500cedd8f4ba6ded620a0b1cd04f124d9ba745e2e2893fcc763bcc1444af5"},
		{`{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"trigger":{"isMarket":true,"triggerPx":"103","tpsl":"sl"}}}],"grouping":"na"}`, "0", "0x430a86fb9876e901920d931f5bb20c9d011f6389bd179f39a73c09e6219adcad"},
		{`{"type":"scheduleCancel"}`, "0", "0xa2887a3147b6542306b61d311a056fd1753913d63cc904f30cba61712a98f4ae"},
		{`{"type":"scheduleCancel","time":123456789}`, "0", "0x4be18e445114437c5d1d9dd35a09f5601a3cc34ed4ac94a0281251b9bd8f6832"},
		{orders + `}],"grouping":"na","builder":{"b":"0x8c967e73e7b15087c42a10d344cff4c96d877f1d","f":20}}`, delayed, "0x43f93759e63e71a568f211627d2a64f56256215f67da8e19eaa8d43d89ef81b6"},
		{orders + `}],"grouping":"na"}`, delayed + `,"expiresAfter":1700000005000,"vaultAddress":null`, "0xc067be2a6326b0487a839088338001b55e253876523a14f66dc76d90eb930298"},
		{orders + `}],"grouping":"na"}`, delayed + `,"expiresAfter":1700000005000,"vaultAddress":"0x1719884eb866cb12b2287399b15f7db5e7d775ea"`, "0x4ac7dfeeaf098012f07ce7c6179855544d04b85fd969b5594836081d0c3b0bbc"},
		{`{"type":"cancel","cancels":[{"a":110000,"o":41569113380}]}`, delayed, "0x085e37fb24a6e9fbeaca83f1cf9d1fc1c74a2d37680ee68d814ef733384da313"},
		{`{"type":"cancelByCloid","cancels":[{"asset":173,"cloid":` + cloid + `}]}`, delayed, "0xd9212f3dac2e94662f2b95666eaceda1c69d0529ff50a97ae0589dc263eb8936"},
		{`{"type":"batchModify","modifies":[{"oid":41569113380,"order":` + order + `}}]}`, delayed, "0xcad82223f1bf1decd35e6a5dd12ae28f40a65675d332fc86a7dfa0a3eaa1263e"},
		{`{"type":"updateLeverage","asset":1,"isCross":true,"leverage":5}`, delayed, "0xabcd0030f6e652ed0f555bc4149c09afb584e3f03d6638664ebc7cdc08f8f890"},
		{`{"type":"updateIsolatedMargin","asset":1,"isBuy":true,"ntli":-1500000}`, delayed, "0xe358e53a1c788001fede160a60515002e60e4309b24f831cb272fdf1f212adce"},
		{`{"type":"noop"}`, delayed, "0xef5dcef9775ebb2c5a6553314e66a6a57bd7e9b2319a869a8b17f08fa48bdcaf"},
	} {
		s, err := parseAction(fmt.Appendf(nil, `{"action":%s,"nonce":%s,"signature":{"r":"0x1","s":"0x1","v":27}}`, v.action, v.nonce))
		require.NoError(t, err, v.action)
		l1, err := s.l1()
		require.NoError(t, err)
		assert.Equal(t, v.hash, l1.Hash().Hex(), v.action)
	}
}

// FuzzRequest skips the signature, so that actions reach the matching engine.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"type":"order","grouping":"normalTpsl","orders":[{"a":4,"b":true,"p":"2001","s":"1","t":{"limit":{"tif":"Ioc"}}},{"a":4,"p":"1","s":"1","r":true,"t":{"trigger":{"triggerPx":"9","tpsl":"sl"}}}]}`,
		`{"type":"order","grouping":"na","orders":[{"a":10107,"b":true,"p":"41","s":"1","t":{"limit":{"tif":"Gtc"}}}]}`,
		`{"type":"batchModify","a":true,"modifies":[{"oid":1,"order":{"a":4,"p":"2001","s":"1","t":{"limit":{"tif":"Alo"}}}}]}`,
		`{"type":"cancelByCloid","cancels":[{"asset":4}]}`, `{"type":"updateIsolatedMargin","asset":4,"ntli":-1}`, `{"type":"updateLeverage","asset":110000}`,
		`{"type":"candleSnapshot","req":{"coin":"ETH","interval":"1M","startTime":-1}}`, `{"type":"activeAssetData","coin":"ETH","user":"` + externalAddress + `"}`,
	} {
		f.Add(seed)
	}
	e := NewWith(f, Config{NoRateLimits: true})
	f.Fuzz(func(t *testing.T, text string) {
		require.NotZero(t, e.handle(AnyRead, []byte(text)).status)
		e.ResetRequests()
		if s, err := parseAction([]byte(`{"signature":{"r":"1","s":"1"},"action":` + text + `}`)); err == nil {
			defer e.lockForUpdate()()
			require.Contains(t, []any{"ok", "err"}, s.action.run(e.Account, Fault{})[1])
		}
	})
}
