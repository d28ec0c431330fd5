package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"
	"github.com/stretchr/testify/require"

	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/signing"
)

func (f *fixture) serveApproval() (*process, string) {
	p := f.command("approve-builder", "--no-open", "--network", "testnet", "--builder", testBuilder, "--max-fee", "2.5").start()
	require.True(f.tb, p.waitForOutput(&p.stdout, "http://"))
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/[0-9a-f]{32}`).FindString(p.stdout.String())
	require.NotEmpty(f.tb, url)
	return p, url
}

// stubWallet leaves each request for a signature in window.asked, for the test to answer.
const stubWallet = `window.ethereum = {request: async ({method, params}) => {
	if (method === "eth_requestAccounts") return [%q];
	if (method === "eth_chainId") return "0xa4b1";
	if (method !== "eth_signTypedData_v4") throw new Error("unexpected " + method);
	return new Promise((resolve, reject) => { window.asked = {data: params[1], resolve, reject}; });
}}; true`

type tab struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*testTimeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WSURLReadTimeout(testTimeout),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String(eval("+string(encode(script))+"))"))
	require.NoError(b.t, err)
	return text
}

func (b tab) shows(text string) {
	b.t.Helper()
	waitUntil(b.t, "the page shows "+text, func() bool { return strings.Contains(b.eval("document.body.innerText"), text) })
}

// ask presses the button, and returns what the wallet is then asked to sign.
func (b tab) ask() (typed apitypes.TypedData) {
	b.eval("window.asked = null")
	b.do(chromedp.Click(chromedp.CSS("#sign")))
	waitUntil(b.t, "the wallet is asked", func() bool { return b.eval("window.asked") != "null" })
	require.NoError(b.t, json.Unmarshal([]byte(b.eval("asked.data")), &typed))
	require.Equal(b.t, int64(0xa4b1), (*big.Int)(typed.Domain.ChainId).Int64(), "a wallet signs only for the chain that it is on")
	return typed
}

// sign hashes the typed data with go-ethereum's own EIP-712, as a wallet would.
func (b tab) sign(key *signing.Key, typed apitypes.TypedData) {
	digest, _, err := apitypes.TypedDataAndHash(typed)
	require.NoError(b.t, err)
	signature, err := key.Sign(b.ctx, common.Hash(digest))
	require.NoError(b.t, err)
	b.eval(fmt.Sprintf("asked.resolve(%q)", signature))
}

func TestApproveBuilderInABrowser(t *testing.T) {
	t.Parallel()
	b, f := openBrowser(t), newEmptyFixture(t, fake.Config{})
	owner := f.ex.Account.Address.Hex()
	check := []string{"approve-builder", "--network", "testnet", "--builder", testBuilder, "--check", owner}

	p, url := f.serveApproval()
	b.do(chromedp.Navigate(url), chromedp.Click(chromedp.CSS("#sign")))
	b.shows("no wallet")
	b.shows("0.025% of each fill (2.5 bp)")
	b.eval(fmt.Sprintf(stubWallet, strings.ToLower(owner)))

	b.ask()
	b.eval(`asked.reject({code: 4001, message: "<b>User</b> rejected the request."})`)
	b.shows("<b>User</b> rejected")

	b.sign(f.ex.Signer, b.ask())
	b.shows("signature is not that of")
	typed := b.ask()
	typed.Message["maxFeeRate"] = "0.1%"
	b.sign(f.ex.Account.Owner, typed)
	b.shows("signature is not that of")
	require.Zero(t, f.ex.Count(fake.AnyAction))

	f.ex.Inject(fake.Fault{On: "approveBuilderFee", Refuse: "Builder has insufficient balance to be approved."})
	b.sign(f.ex.Account.Owner, b.ask())
	b.shows("insufficient balance")
	require.Equal(t, 1, p.exitCode())
	require.Contains(t, f.runExpectingSuccess(check...), "approved no fee")

	p, url = f.serveApproval()
	b.do(chromedp.Navigate(url))
	b.eval(fmt.Sprintf(stubWallet, owner))
	b.sign(f.ex.Account.Owner, b.ask())
	b.shows("Approved for " + owner)
	require.Zero(t, p.exitCode())
	require.Contains(t, f.runExpectingSuccess(check...), "up to 2.5 bp")
}

func TestApprovalPageNeedsItsPathAndHost(t *testing.T) {
	t.Parallel()
	f := newEmptyFixture(t, fake.Config{})
	p, url := f.serveApproval()
	root := url[:len(url)-32]
	for _, c := range []struct {
		method, url, host, body string
		status                  int
	}{
		{"GET", root, "", "", 404},
		{"GET", root + strings.Repeat("0", 32), "", "", 404},
		{"GET", url, "site.example", "", 404},
		{"POST", url + "/submit", "site.example", "{}", 404},
		{"GET", url + "/message?chainId=none", "", "", 400},
		{"POST", url + "/submit", "", "{", 400},
		{"POST", url + "/submit", "", strings.Repeat(" ", 100_000), 400},
		{"GET", url, "", "", 200},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, c.url, strings.NewReader(c.body))
		require.NoError(t, err)
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, c.status, response.StatusCode, "%s %s at %s", c.method, c.url, c.host)
	}
	require.NoError(t, p.Process.Signal(os.Interrupt))
	require.Equal(t, 1, p.exitCode(), "nothing was approved")
}
