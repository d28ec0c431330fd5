package signing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
)

// The vectors' key is the public test key of hyperliquid-dex/hyperliquid-python-sdk
// (MIT). The V and U vectors are from its tests, and the X vectors from its code.
const testKey = "0x0123456789012345678901234567890123456789012345678901234567890123"

var (
	testVault   = common.HexToAddress("0x1719884eb866cb12b2287399b15f7db5e7d775ea")
	testBuilder = common.HexToAddress("0x8c967e73e7b15087c42a10d344cff4c96d877f1d")
)

func key(t testing.TB) *Key {
	k, err := ParseKey(testKey)
	require.NoError(t, err)
	return k
}

func sig(r, s string, v byte) Signature {
	return Signature{R: common.HexToHash(r), S: common.HexToHash(s), V: v}
}

// pack turns JSON into msgpack, keeping the order of keys.
func pack(t testing.TB, text []byte) []byte {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	var next func() []byte
	next = func() []byte {
		token, err := dec.Token()
		require.NoError(t, err)
		var out bytes.Buffer
		enc := msgpack.NewEncoder(&out)
		switch token := token.(type) {
		case json.Delim:
			var items [][]byte
			for dec.More() {
				items = append(items, next())
			}
			_, err = dec.Token()
			require.NoError(t, err)
			if token == '{' {
				require.NoError(t, enc.EncodeMapLen(len(items)/2))
			} else {
				require.NoError(t, enc.EncodeArrayLen(len(items)))
			}
			out.Write(bytes.Join(items, nil))
		case json.Number:
			n, err := token.Int64()
			require.NoError(t, err)
			require.NoError(t, enc.EncodeInt(n))
		default:
			require.NoError(t, enc.Encode(token))
		}
		return out.Bytes()
	}
	return next()
}

func TestL1Vectors(t *testing.T) {
	require.Equal(t, common.HexToAddress("0x14791697260e4c9a71f18484c9f997b308e59325"), key(t).Address())
	for _, v := range l1Vectors {
		t.Run(v.name, func(t *testing.T) {
			a := v.inputs
			a.Msgpack = pack(t, []byte(v.action))
			require.Equal(t, v.hash, a.Hash().Hex())
			for network, expected := range v.signatures {
				actual, err := a.Sign(t.Context(), key(t), network)
				require.NoError(t, err)
				require.Equal(t, expected, actual, network)
				digest, err := a.Digest(network)
				require.NoError(t, err)
				signer, err := Recover(digest, expected)
				require.NoError(t, err)
				require.Equal(t, key(t).Address(), signer)
			}
		})
	}
}

func TestUserSignedVectors(t *testing.T) {
	transfer := func(typeName string) userMessage {
		return userMessage{typeName: typeName, network: Testnet, rest: []field{
			textField("destination", "0x5e9ee1089755c3435139848e47e6635505d5a13a"), textField("amount", "1"), uintField("time", 1687816341423),
		}}
	}
	for name, m := range map[string]userMessage{
		"U1":  transfer("UsdSend"),
		"U2":  transfer("Withdraw"),
		"X10": ApproveBuilderFee{Network: Mainnet, Builder: testBuilder, MaxFeeRate: "0.02%", Nonce: 1700000000000}.message(),
		"X11": ApproveAgent{Network: Mainnet, Agent: testBuilder, Name: "bot", Nonce: 1700000000000}.message(),
	} {
		digest, err := m.digest()
		require.NoError(t, err)
		actual, err := key(t).Sign(t.Context(), digest)
		require.NoError(t, err)
		require.Equal(t, userSignatures[name], actual, name)
	}
}

func TestRecordedRequestsRecoverToTheirSigners(t *testing.T) {
	dir := os.Getenv("BRIDLE_RECORDINGS")
	if dir == "" {
		t.Skip("BRIDLE_RECORDINGS is not set")
	}
	read := func(name string, into any) json.RawMessage {
		data, err := os.ReadFile(filepath.Join(dir, "signed", fmt.Sprintf("testnet_%s.json", name)))
		require.NoError(t, err)
		var file struct{ Request json.RawMessage }
		require.NoError(t, json.Unmarshal(data, &file))
		require.NoError(t, json.Unmarshal(file.Request, into))
		return file.Request
	}
	recovers := func(expected string, digest common.Hash, s Signature) {
		actual, err := Recover(digest, s)
		require.NoError(t, err)
		require.Equal(t, common.HexToAddress(expected), actual)
	}
	for _, name := range []string{"order_reduce_only", "order_expires_after"} {
		var r struct {
			Action              json.RawMessage
			Nonce, ExpiresAfter uint64
			Signature           Signature
		}
		read(name, &r)
		digest, err := L1Action{Msgpack: pack(t, r.Action), Nonce: r.Nonce, ExpiresAfter: r.ExpiresAfter}.Digest(Testnet)
		require.NoError(t, err)
		recovers("0xc6e7df1339786bf130d2e5ad9dbba05c408d8efb", digest, r.Signature)
	}

	var r struct {
		Action    struct{ AgentName string }
		Nonce     uint64
		Signature Signature
	}
	recorded := read("approve_agent_revoke", &r)
	approval := ApproveAgent{Network: Testnet, ChainID: 1, Name: r.Action.AgentName, Nonce: r.Nonce}
	digest, err := approval.Digest()
	require.NoError(t, err)
	recovers("0xe7c2adb44064e705a2e955770440c527373967a1", digest, r.Signature)
	body, err := approval.Request(r.Signature)
	require.NoError(t, err)
	require.JSONEq(t, string(recorded), string(body))
}

var l1Vectors = []struct {
	name, action string
	inputs       L1Action
	hash         string
	signatures   map[Network]Signature
}{
	{
		"V1", `{"type":"order","orders":[{"a":4,"b":true,"p":"1670.1","s":"0.0147","r":false,"t":{"limit":{"tif":"Ioc"}}}],"grouping":"na"}`,
		L1Action{Nonce: 1677777606040}, "0x0fcbeda5ae3c4950a548021552a4fea2226858c4453571bf3f24ba017eac2908", nil,
	},
	{
		"V2", `{"type":"dummy","num":100000000000}`,
		L1Action{}, "0xf528daee6a0bd11407b483cfcd9a48c56884180b70ee86f124053e5fc1bf4d57", map[Network]Signature{
			Mainnet: sig("0x53749d5b30552aeb2fca34b530185976545bb22d0b3ce6f62e31be961a59298", "0x755c40ba9bf05223521753995abb2f73ab3229be8ec921f350cb447e384d8ed8", 27),
			Testnet: sig("0x542af61ef1f429707e3c76c5293c80d01f74ef853e34b76efffcb57e574f9510", "0x17b8b32f086e8cdede991f1e2c529f5dd5297cbe8128500e00cbaf766204a613", 28),
		},
	},
	{
		"V3", `{"type":"dummy","num":100000000000}`,
		L1Action{Vault: testVault}, "0xde9e09a7a3da45cc694096d4bfdcd89bc1b892d05497c5ecc1f56c335945184c", map[Network]Signature{
			Mainnet: sig("0x3c548db75e479f8012acf3000ca3a6b05606bc2ec0c29c50c515066a326239", "0x4d402be7396ce74fbba3795769cda45aec00dc3125a984f2a9f23177b190da2c", 28),
			Testnet: sig("0xe281d2fb5c6e25ca01601f878e4d69c965bb598b88fac58e475dd1f5e56c362b", "0x7ddad27e9a238d045c035bc606349d075d5c5cd00a6cd1da23ab5c39d4ef0f60", 27),
		},
	},
	{
		"V4", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}}],"grouping":"na"}`,
		L1Action{}, "0x884f2c32bb6dbdd65f6033e32fb28c0cb6f5b345db0f6471fd3366d85c9252c1", map[Network]Signature{
			Mainnet: sig("0xd65369825a9df5d80099e513cce430311d7d26ddf477f5b3a33d2806b100d78e", "0x2b54116ff64054968aa237c20ca9ff68000f977c93289157748a3162b6ea940e", 28),
			Testnet: sig("0x82b2ba28e76b3d761093aaded1b1cdad4960b3af30212b343fb2e6cdfa4e3d54", "0x6b53878fc99d26047f4d7e8c90eb98955a109f44209163f52d8dc4278cbbd9f5", 27),
		},
	},
	{
		"V5", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}},"c":"0x00000000000000000000000000000001"}],"grouping":"na"}`,
		L1Action{}, "0x0ba500cedd8f4ba6ded620a0b1cd04f124d9ba745e2e2893fcc763bcc1444af5", map[Network]Signature{
			Mainnet: sig("0x41ae18e8239a56cacbc5dad94d45d0b747e5da11ad564077fcac71277a946e3", "0x3c61f667e747404fe7eea8f90ab0e76cc12ce60270438b2058324681a00116da", 27),
			Testnet: sig("0xeba0664bed2676fc4e5a743bf89e5c7501aa6d870bdb9446e122c9466c5cd16d", "0x7f3e74825c9114bc59086f1eebea2928c190fdfbfde144827cb02b85bbe90988", 28),
		},
	},
	{
		"V6", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"trigger":{"isMarket":true,"triggerPx":"103","tpsl":"sl"}}}],"grouping":"na"}`,
		L1Action{}, "0x430a86fb9876e901920d931f5bb20c9d011f6389bd179f39a73c09e6219adcad", map[Network]Signature{
			Mainnet: sig("0x98343f2b5ae8e26bb2587daad3863bc70d8792b09af1841b6fdd530a2065a3f9", "0x6b5bb6bb0633b710aa22b721dd9dee6d083646a5f8e581a20b545be6c1feb405", 27),
			Testnet: sig("0x971c554d917c44e0e1b6cc45d8f9404f32172a9d3b3566262347d0302896a2e4", "0x206257b104788f80450f8e786c329daa589aa0b32ba96948201ae556d5637eac", 28),
		},
	},
	{
		"V7", `{"type":"createSubAccount","name":"example"}`,
		L1Action{}, "0x9a7b5272baf65d28b0589bd50863a42ac35897553a6beb274e625b6faf7d6bb1", map[Network]Signature{
			Mainnet: sig("0x51096fe3239421d16b671e192f574ae24ae14329099b6db28e479b86cdd6caa7", "0xb71f7d293af92d3772572afb8b102d167a7cef7473388286bc01f52a5c5b423", 27),
			Testnet: sig("0xa699e3ed5c2b89628c746d3298b5dc1cca604694c2c855da8bb8250ec8014a5b", "0x53f1b8153a301c72ecc655b1c315d64e1dcea3ee58921fd7507e35818fcc1584", 28),
		},
	},
	{
		"V8", `{"type":"subAccountTransfer","subAccountUser":"0x1d9470d4b963f552e6f671a81619d395877bf409","isDeposit":true,"usd":10}`,
		L1Action{}, "0xd12f71eba9e3e792812bfdf01a6a92f4d4016bb0541e850b41f770891c0cc447", map[Network]Signature{
			Mainnet: sig("0x43592d7c6c7d816ece2e206f174be61249d651944932b13343f4d13f306ae602", "0x71a926cb5c9a7c01c3359ec4c4c34c16ff8107d610994d4de0e6430e5cc0f4c9", 28),
			Testnet: sig("0xe26574013395ad55ee2f4e0575310f003c5bb3351b5425482e2969fa51543927", "0xefb08999196366871f919fd0e138b3a7f30ee33e678df7cfaf203e25f0a4278", 28),
		},
	},
	{
		"V9", `{"type":"scheduleCancel"}`,
		L1Action{}, "0xa2887a3147b6542306b61d311a056fd1753913d63cc904f30cba61712a98f4ae", map[Network]Signature{
			Mainnet: sig("0x6cdfb286702f5917e76cd9b3b8bf678fcc49aec194c02a73e6d4f16891195df9", "0x6557ac307fa05d25b8d61f21fb8a938e703b3d9bf575f6717ba21ec61261b2a0", 27),
			Testnet: sig("0xc75bb195c3f6a4e06b7d395acc20bbb224f6d23ccff7c6a26d327304e6efaeed", "0x342f8ede109a29f2c0723bd5efb9e9100e3bbb493f8fb5164ee3d385908233df", 28),
		},
	},
	{
		"V10", `{"type":"scheduleCancel","time":123456789}`,
		L1Action{}, "0x4be18e445114437c5d1d9dd35a09f5601a3cc34ed4ac94a0281251b9bd8f6832", map[Network]Signature{
			Mainnet: sig("0x609cb20c737945d070716dcc696ba030e9976fcf5edad87afa7d877493109d55", "0x16c685d63b5c7a04512d73f183b3d7a00da5406ff1f8aad33f8ae2163bab758b", 28),
			Testnet: sig("0x4e4f2dbd4107c69783e251b7e1057d9f2b9d11cee213441ccfa2be63516dc5bc", "0x706c656b23428c8ba356d68db207e11139ede1670481a9e01ae2dfcdb0e1a678", 27),
		},
	},
	{
		"X1", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}}],"grouping":"na","builder":{"b":"0x8c967e73e7b15087c42a10d344cff4c96d877f1d","f":20}}`,
		L1Action{Nonce: 1700000000000}, "0x43f93759e63e71a568f211627d2a64f56256215f67da8e19eaa8d43d89ef81b6", nil,
	},
	{
		"X2", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}}],"grouping":"na"}`,
		L1Action{Nonce: 1700000000000, ExpiresAfter: 1700000005000}, "0xc067be2a6326b0487a839088338001b55e253876523a14f66dc76d90eb930298", nil,
	},
	{
		"X3", `{"type":"order","orders":[{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}}],"grouping":"na"}`,
		L1Action{Nonce: 1700000000000, Vault: testVault, ExpiresAfter: 1700000005000}, "0x4ac7dfeeaf098012f07ce7c6179855544d04b85fd969b5594836081d0c3b0bbc", nil,
	},
	{
		"X4", `{"type":"cancel","cancels":[{"a":110000,"o":41569113380}]}`,
		L1Action{Nonce: 1700000000000}, "0x085e37fb24a6e9fbeaca83f1cf9d1fc1c74a2d37680ee68d814ef733384da313", nil,
	},
	{
		"X5", `{"type":"cancelByCloid","cancels":[{"asset":173,"cloid":"0x00000000000000000000000000000001"}]}`,
		L1Action{Nonce: 1700000000000}, "0xd9212f3dac2e94662f2b95666eaceda1c69d0529ff50a97ae0589dc263eb8936", nil,
	},
	{
		"X6", `{"type":"batchModify","modifies":[{"oid":41569113380,"order":{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}}}]}`,
		L1Action{Nonce: 1700000000000}, "0xcad82223f1bf1decd35e6a5dd12ae28f40a65675d332fc86a7dfa0a3eaa1263e", nil,
	},
	{
		"X7", `{"type":"updateLeverage","asset":1,"isCross":true,"leverage":5}`,
		L1Action{Nonce: 1700000000000}, "0xabcd0030f6e652ed0f555bc4149c09afb584e3f03d6638664ebc7cdc08f8f890", nil,
	},
	{
		"X8", `{"type":"updateIsolatedMargin","asset":1,"isBuy":true,"ntli":-1500000}`,
		L1Action{Nonce: 1700000000000}, "0xe358e53a1c788001fede160a60515002e60e4309b24f831cb272fdf1f212adce", nil,
	},
	{
		"X9", `{"type":"noop"}`,
		L1Action{Nonce: 1700000000000}, "0xef5dcef9775ebb2c5a6553314e66a6a57bd7e9b2319a869a8b17f08fa48bdcaf", nil,
	},
}

var userSignatures = map[string]Signature{
	"U1":  sig("0x637b37dd731507cdd24f46532ca8ba6eec616952c56218baeff04144e4a77073", "0x11a6a24900e6e314136d2592e2f8d502cd89b7c15b198e1bee043c9589f9fad7", 27),
	"U2":  sig("0x8363524c799e90ce9bc41022f7c39b4e9bdba786e5f9c72b20e43e1462c37cf9", "0x58b1411a775938b83e29182e8ef74975f9054c8e97ebf5ec2dc8d51bfc893881", 28),
	"X10": sig("0xa9c720e9e7aee8b6e01a2e6ae8abfbdb8d9b2c1bf522637243afe48bacce5b67", "0x384c0de83a1b31df031daf25ada5caa70159a3f925a12a8ebe70a684b5066073", 28),
	"X11": sig("0xc573cdee30d810302a0aedb5deffbf8ff8c191df277162df3e0ab37b17634211", "0x3a3eaf62c87d5baae66ca1eea6f1b1dc3680178642b8a42efc72ed6391f30cdf", 28),
}
