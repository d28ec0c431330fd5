// Package preview carries a sizer's decision from the preview of an order to the
// order itself. An agent's confirmed order is sent with the previewed size, so the
// sizer does not run again, but the order's record must still say how it was sized.
package preview

import (
	"context"

	"github.com/bridle-go/bridle/decisionlog"
)

type contextKey struct{}

// WithSizingCache returns a context for one request: its preview, and then the request itself.
func WithSizingCache(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, new(*decisionlog.Sizing))
}

// StoreSizing does nothing unless ctx is from [WithSizingCache].
func StoreSizing(ctx context.Context, sizing *decisionlog.Sizing) {
	if cached, ok := ctx.Value(contextKey{}).(**decisionlog.Sizing); ok {
		*cached = sizing
	}
}

// LoadSizing returns what [StoreSizing] stored in ctx, or nil.
func LoadSizing(ctx context.Context) *decisionlog.Sizing {
	if cached, ok := ctx.Value(contextKey{}).(**decisionlog.Sizing); ok {
		return *cached
	}
	return nil
}
