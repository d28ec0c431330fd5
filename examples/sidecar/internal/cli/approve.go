package cli

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/pkg/browser"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/builder"
	"github.com/bridle-go/bridle/signing"
)

const approvalTimeout = 15 * time.Minute

type approveCmd struct {
	builderFlag
	MaxFee  amount `default:"2" help:"The ceiling in basis points, from 0.1 to 10 in steps of 0.1."`
	Network string `default:"mainnet" enum:"testnet,mainnet" help:"testnet or mainnet."`
	Check   string `placeholder:"ADDRESS" help:"Only print the ceiling that this wallet has approved."`
	NoOpen  bool   `help:"Print the page's address, and open no browser."`
}

func (c *approveCmd) Run(ctx context.Context, e *env) (err error) {
	if c.MaxFee.GreaterThan(bridle.Num(10)) || !c.MaxFee.Shift(1).IsInteger() {
		return fmt.Errorf("--max-fee must be from 0.1 to 10 basis points in steps of 0.1, not %s", c.MaxFee)
	}
	offer := builder.Offer{Network: signing.Network(c.Network), MaxFee: c.MaxFee.Shift(-4)}
	if offer.Builder, err = c.address(e); err != nil {
		return err
	}
	if err := offer.Validate(); err != nil {
		return err
	}
	exchange, err := hyperliquid.Open(ctx, exchangeConfig(e, offer.Network))
	if err != nil {
		return err
	}
	defer exchange.Close()
	if c.Check != "" {
		return c.check(ctx, exchange, offer)
	}
	return c.approve(ctx, exchange, offer)
}

func (c *approveCmd) check(ctx context.Context, exchange *hyperliquid.Client, offer builder.Offer) error {
	user, err := flagAddress("--check", c.Check)
	if err != nil {
		return err
	}
	ceiling, err := exchange.MaxBuilderFee(ctx, user, offer.Builder)
	if err != nil {
		return err
	}
	approved := "no fee"
	if !ceiling.IsZero() {
		approved = fmt.Sprintf("up to %s bp (%s)", ceiling.Shift(4), formatPercent(ceiling))
	}
	fmt.Printf("%s has approved %s for builder %s on %s.\n", user, approved, offer.Builder, offer.Network)
	return nil
}

func (c *approveCmd) approve(ctx context.Context, exchange *hyperliquid.Client, offer builder.Offer) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, approvalTimeout, errors.New("nothing was signed within 15 minutes"))
	defer cancel()
	secret := make([]byte, 16)
	_, _ = rand.Read(secret) // never fails
	page := &approvalPage{offer: offer, exchange: exchange, outcome: make(chan error, 1), finish: cancel}
	path := "/" + hex.EncodeToString(secret)
	// A pattern with a host matches only that Host header, which keeps other sites' pages out.
	mux := http.NewServeMux()
	mux.HandleFunc("GET 127.0.0.1"+path, page.show)
	mux.HandleFunc("GET 127.0.0.1"+path+"/message", page.message)
	mux.HandleFunc("POST 127.0.0.1"+path+"/submit", page.submit)
	address := "http://" + listener.Addr().String() + path

	fmt.Printf("Open this page in a browser that has your main wallet:\n  %s\n", address)
	if !c.NoOpen {
		_ = os.Unsetenv(prefix + "PRIVATE_KEY") // the browser inherits our environment
		go func() {
			if err := browser.OpenURL(address); err != nil {
				fmt.Fprintln(os.Stderr, "No browser could be opened:", err)
			}
		}()
	}
	if err := serveUntil(ctx, listener, mux); err != nil {
		return err
	}
	select {
	case err := <-page.outcome:
		return err
	default:
		return context.Cause(ctx)
	}
}

//go:embed approve.html
var approvalHTML string

var approvalTemplate = template.Must(template.New("").Parse(approvalHTML))

// approvalPage is where a wallet signs one offer.
type approvalPage struct {
	offer    builder.Offer
	exchange *hyperliquid.Client
	// sent is set by the one approval that goes to the exchange, which then gives
	// the outcome and calls finish.
	sent    atomic.Bool
	outcome chan error
	finish  func()
}

func (p *approvalPage) show(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Referrer-Policy", "no-referrer")
	// Scripts are not restricted, as some wallets inject theirs inline.
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'; base-uri 'none'; form-action 'none'")
	_ = approvalTemplate.Execute(w, map[string]any{ // fails only if the browser has gone
		"Builder": p.offer.Builder.Hex(), "Network": p.offer.Network, "Fee": formatPercent(p.offer.MaxFee),
		"BasisPoints": p.offer.MaxFee.Shift(4), "PerTenThousand": formatUSD(p.offer.MaxFee.Shift(4)),
	})
}

// message gives the typed data to sign, for the chain that the wallet is on.
func (p *approvalPage) message(w http.ResponseWriter, r *http.Request) {
	chainID, err := strconv.ParseUint(r.URL.Query().Get("chainId"), 0, 53) // exact in JavaScript
	if err != nil || chainID == 0 {
		writeResponse(w, http.StatusBadRequest, encode(errorResponse{Error: "The wallet did not say which chain it is on."}))
		return
	}
	approval, err := p.offer.Approval(chainID, p.exchange.Now())
	var typed signing.TypedData
	if err == nil {
		typed, err = approval.TypedData()
	}
	if err != nil {
		writeResponse(w, http.StatusInternalServerError, encode(errorResponse{Error: err.Error()}))
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	writeResponse(w, http.StatusOK, encode(typed))
}

func (p *approvalPage) submit(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, builder.MaxSubmission+1))
	var signed builder.Signed
	if err == nil {
		signed, err = p.offer.Verify(body, p.exchange.Now())
	}
	if err == nil && p.sent.Swap(true) {
		err = errors.New("an approval has been sent already")
	}
	if err != nil {
		rejectRequest(w, r, http.StatusBadRequest, errorResponse{Error: err.Error()})
		return
	}
	defer p.finish()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), callTimeout)
	defer cancel()
	err = builder.Submit(ctx, p.exchange, signed)
	if p.outcome <- err; err != nil {
		writeResponse(w, http.StatusBadGateway, encode(errorResponse{Error: err.Error()}))
		return
	}
	fmt.Printf("%s has approved up to %s for builder %s on %s.\n", signed.User, formatPercent(p.offer.MaxFee), p.offer.Builder, p.offer.Network)
	writeResponse(w, http.StatusOK, []byte(`{"ok":true}`))
}
