package hyperliquid

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/signing"
)

// The networks. There is no default.
const (
	Mainnet = signing.Mainnet
	Testnet = signing.Testnet
)

// Config sets up a [Client]. Only Network is required.
type Config struct {
	Network signing.Network
	// Account is the address that holds the funds: a main wallet, a sub-account
	// or a vault, never an API wallet. Without one the client reads markets only.
	Account string
	// Signer is an API wallet that the account's owner has approved, or the
	// owner's own key. Without one the client is read-only.
	Signer signing.Signer
	// Dexes names the HIP-3 dexes to trade besides the main one, such as "xyz".
	Dexes []string
	// Builder adds a builder code to orders. Default: none.
	Builder Builder

	// BaseURL replaces the network's API host, as in "http://127.0.0.1:3001".
	BaseURL string
	// HTTPClient lends its Transport to requests and sockets; its other fields are
	// not used. The transport must not resend a POST. Redirects are never followed.
	HTTPClient *http.Client
	// Timeout bounds each request. Default: 10 seconds.
	Timeout time.Duration
	// WeightLimit is this client's part of the request weight of 1200 a minute that
	// the exchange allows an IP address, and sets the same part of its socket limits.
	// Processes that share an address should split it. Default: the whole, shared
	// by the clients in this process that leave it unset.
	WeightLimit int
	// NoSocket polls instead of opening a WebSocket.
	NoSocket bool
	// Logger gets faults that the client works around, such as a dropped socket.
	// Default: none.
	Logger *slog.Logger
}

// Builder is a builder code: a fee that each order pays to whoever built the bot.
// The account's main wallet must have approved it.
type Builder struct {
	Address string
	// Fee is a fraction of each fill's value, in steps of 0.001% and at most 0.1%.
	Fee decimal.Decimal
	// SpotFee replaces Fee on spot sales, and is at most 1%. Purchases pay none.
	SpotFee decimal.Decimal
}

const (
	defaultTimeout = 10 * time.Second
	// Below this, the heaviest read would not fit its share of the limit.
	minWeightLimit = 200
)

func (c Config) withDefaults() (Config, error) {
	if err := c.Network.Validate(); err != nil {
		return c, fmt.Errorf("Config.Network: %w", err)
	}
	host := "https://api.hyperliquid-testnet.xyz"
	if c.Network == Mainnet {
		host = "https://api.hyperliquid.xyz"
	}
	c.BaseURL = strings.TrimRight(cmp.Or(strings.TrimSpace(c.BaseURL), host), "/")
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))

	base, err := url.Parse(c.BaseURL)
	switch {
	case err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "":
		return c, errors.New("Config.BaseURL must be an http or https URL without a query, such as " + host)
	case c.WeightLimit != 0 && c.WeightLimit < minWeightLimit:
		return c, fmt.Errorf("Config.WeightLimit must be at least %d, but is %d", minWeightLimit, c.WeightLimit)
	case param.IsTypedNil(c.Signer):
		return c, errors.New("Config.Signer is a nil key: leave it out for a read-only client")
	case c.Signer != nil && c.Account == "":
		return c, errors.New("Config.Signer needs Config.Account, the address that holds the funds")
	}
	return c, param.Duration("Config.Timeout", c.Timeout)
}

// builderCode is a Builder as the wire spells it. Fees are in tenths of a basis point.
type builderCode struct {
	address      string
	fee, spotFee int64
}

const builderFeeDecimals = 5

func builderRate(tenths int64) decimal.Decimal { return decimal.New(tenths, -builderFeeDecimals) }

// toWireFormat returns nil if there is no builder.
func (b Builder) toWireFormat() (*builderCode, error) {
	if b == (Builder{}) {
		return nil, nil //nolint:nilnil // no builder is a valid setting
	}
	address, err := normalizeAddress(b.Address)
	if err != nil {
		return nil, fmt.Errorf("Config.Builder.Address: %w", err)
	}
	fee, err := convertBuilderFee("Fee", b.Fee, 100)
	if err != nil {
		return nil, err
	}
	spotFee, err := convertBuilderFee("SpotFee", cmp.Or(b.SpotFee, b.Fee), 1000)
	if err != nil {
		return nil, err
	}
	return &builderCode{address, fee, spotFee}, nil
}

func convertBuilderFee(field string, rate decimal.Decimal, maxValue int64) (int64, error) {
	if err := bridle.CheckAmount(rate); err != nil {
		return 0, fmt.Errorf("Config.Builder.%s %w", field, err)
	}
	tenths := rate.Shift(builderFeeDecimals)
	if rate.IsNegative() || rate.GreaterThan(builderRate(maxValue)) || !tenths.IsInteger() {
		return 0, fmt.Errorf("Config.Builder.%s must be from 0 to %s in steps of 0.001%%, but is %s; it is a fraction, as from bridle.Percent",
			field, formatPercent(builderRate(maxValue)), formatPercent(rate))
	}
	return tenths.IntPart(), nil
}

func formatPercent(fraction decimal.Decimal) string { return fraction.Shift(2).String() + "%" }

// normalizeAddress checks an address and spells it as the exchange does.
func normalizeAddress(text string) (string, error) {
	address, err := signing.ParseAddress(text)
	if err != nil {
		return "", err
	}
	return wire.FormatAddress(address), nil
}
