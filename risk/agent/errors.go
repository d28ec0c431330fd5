package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// Kind is the way in which a call went wrong, and a target for [errors.Is].
type Kind string

// Error returns the kind.
func (k Kind) Error() string { return string(k) }

// The kinds of [Error].
const (
	// Refused: the gate, a tier or a hook said no. The error wraps a [bridle.Refusal].
	Refused Kind = "refused"
	// BadArguments: the tool is unknown or its arguments do not fit its schema.
	// Nothing ran, and nothing was logged.
	BadArguments Kind = "bad arguments"
	// Failed: the call could not be done, through no fault of the exchange. There
	// is no such position, say, or no key, or a host's tool returned an error.
	Failed Kind = "failed"
	// ExchangeFailed: the exchange rejected the action or could not be reached.
	ExchangeFailed Kind = "exchange failed"
	// OutcomeUnknown: the order may be live. The error also matches [bridle.ErrOutcomeUnknown].
	OutcomeUnknown Kind = "outcome unknown"
	// Internal: a tool panicked, or its result cannot be written as JSON.
	Internal Kind = "internal fault"
)

// The codes with which a call is refused for lack of a confirmation.
const (
	// ConfirmationRequired: the call needs a yes, and the conversation has no [Confirmer].
	ConfirmationRequired bridle.Code = "CONFIRMATION_REQUIRED"
	// ManualOnly: the same, for a [Manual] tool, which autopilot does not waive.
	ManualOnly bridle.Code = "MANUAL_ONLY"
	// NotConfirmed: the person said no, or could not be asked.
	NotConfirmed bridle.Code = "NOT_CONFIRMED"
)

// NotFlat is the Code of the ExchangeFailed error for a close that leaves a position.
// The error also matches [risk.ErrNotFlat].
const NotFlat bridle.Code = "NOT_FLAT"

// Error is the type of every error from [Conversation.Call].
type Error struct {
	Kind Kind
	// Code is the refusal's code, "OUTCOME_UNKNOWN" or [NotFlat]. Other errors have none.
	Code bridle.Code
	// Field names the argument at fault, for BadArguments, if one is.
	Field string
	// ClientID names the order whose outcome is unknown, if it has an id.
	ClientID string
	// Remaining is the signed size that a close left open, for [NotFlat].
	Remaining decimal.Decimal
	// LogWarning says that the log failed too.
	LogWarning error
	// Err is the cause.
	Err error
}

// Error returns the text to show the model. It has the form
// "BLOCKED (CODE): reason" for a refusal, and never begins so otherwise. A
// LogWarning adds a line.
func (e *Error) Error() string {
	if e.LogWarning != nil {
		return e.text() + "\n" + formatLogWarning(e.LogWarning)
	}
	return e.text()
}

// Is matches the error's [Kind].
func (e *Error) Is(target error) bool { return target == error(e.Kind) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func (e *Error) refusal() *bridle.Refusal {
	if refusal, ok := errors.AsType[*bridle.Refusal](e.Err); ok && e.Kind == Refused {
		return refusal
	}
	return nil
}

func (e *Error) text() string {
	if refusal := e.refusal(); refusal != nil {
		return formatRefusal(refusal) + formatAdvice(refusal)
	}
	switch {
	case e.Kind == OutcomeUnknown && e.ClientID != "":
		return fmt.Sprintf("OUTCOME_UNKNOWN: the order with clientOrderId %q may be live (%v). "+
			"Do not order again under another id: repeat the call with this clientOrderId to learn what became of it.", e.ClientID, e.Err)
	case e.Kind == OutcomeUnknown:
		return fmt.Sprintf("OUTCOME_UNKNOWN: the action may have run (%v). Check the account before you repeat it.", e.Err)
	case e.Code == NotFlat:
		return fmt.Sprintf("NOT_FLAT: %v\nCall close_position again.", e.Err)
	case e.Kind == BadArguments:
		return fmt.Sprintf("Bad arguments: %v.", e.Err)
	case e.Kind == ExchangeFailed:
		return fmt.Sprintf("Exchange error: %v%s", e.Err, explainRejection(e.Err))
	case e.Kind == Internal:
		return fmt.Sprintf("Internal fault: %v", e.Err)
	}
	return fmt.Sprintf("Failed: %v", e.Err)
}

var (
	argumentNames = map[string]string{
		"SizeUSD or Size": "sizeUsd", "SizeUSD": "sizeUsd", "Size": "size", "All": "all", "ClosePosition": "close_position", "Price": "price", "Stop": "stopLoss", "TakeProfit": "takeProfit",
		"TimeInForce": "tif", "ReduceOnly": "reduceOnly", "Leverage": "leverage", "ClientID": "clientOrderId", "Reason": "reason",
		"WinProbability": "winProbability", "PayoffRatio": "payoffRatio", "Confidence": "confidence", "Sizer": "sizing strategy",
	}
	// It matches quoted text too, which is the caller's and stays as it is.
	goName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\bSizeUSD or Size\b|\b[A-Z][A-Za-z]+\b`)
)

// formatRefusal names the arguments in a refusal as the tools do, and not as Go does.
func formatRefusal(r *bridle.Refusal) string {
	if r.Code != bridle.InvalidOrder {
		return r.Error()
	}
	return goName.ReplaceAllStringFunc(r.Error(), func(word string) string { return cmp.Or(argumentNames[word], word) })
}

// formatAdvice returns the largest size that would pass and the retry time, in the terms of the tools' arguments.
func formatAdvice(r *bridle.Refusal) string {
	var advice string
	switch {
	case strings.Contains(r.Reason, "would pass"): // the gate's own limits say so themselves
	case r.MaxSizeUSD.IsPositive():
		advice = " The largest sizeUsd that would pass is " + r.MaxSizeUSD.String() + "."
	case bridle.IsSet(r.MaxSizeUSD):
		advice = " No size would pass now."
	}
	if !r.Until.IsZero() {
		advice += " Try again after " + formatTime(r.Until) + "."
	}
	if advice != "" && !strings.HasSuffix(r.Reason, ".") {
		return "." + advice
	}
	return advice
}

// rejectionAdvice says what a model can do about a rejection.
var rejectionAdvice = map[bridle.Cause]string{
	bridle.BelowMinimum:   "Make the order larger.",
	bridle.NoMargin:       "Make the order smaller, or close a position first.",
	bridle.NothingToClose: "Check the position with get_positions.",
	bridle.WouldCross:     "Move the price away from the market, or use another tif.",
	bridle.NoMatch:        "Nothing traded. Check the price with get_book.",
	bridle.NotOpen:        "It may have filled: check with get_positions.",
	bridle.Throttled:      "Wait before you try again.",
}

// explainRejection names a rejection's cause, since the venue's message may be a bare status code.
func explainRejection(err error) string {
	rejection, ok := errors.AsType[*bridle.Rejection](err)
	if !ok || rejection.Cause == "" {
		return ""
	}
	return strings.TrimRight(fmt.Sprintf("\nCause: %s. %s", rejection.Cause, rejectionAdvice[rejection.Cause]), " ")
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func formatLogWarning(err error) string {
	return "The decision log could not be written: " + err.Error()
}

func newArgumentError(field, format string, args ...any) *Error {
	subject := field
	if field == "" {
		subject = "the input"
	}
	return &Error{Kind: BadArguments, Field: field, Err: fmt.Errorf("%s %s", subject, fmt.Sprintf(format, args...))}
}

func newFailure(format string, args ...any) error {
	return &classifiedError{Failed, fmt.Errorf(format, args...)}
}

// classifiedError is an error raised in this package, whose kind is already known.
type classifiedError struct {
	kind Kind
	error
}

func (e *classifiedError) Unwrap() error { return e.error }

// classify gives err its kind. An unrecognized error gets defaultKind.
func classify(err error, defaultKind Kind) *Error {
	e := &Error{Kind: defaultKind, Err: err}
	classified, isClassified := errors.AsType[*classifiedError](err)
	refusal, isRefusal := errors.AsType[*bridle.Refusal](err)
	switch {
	case errors.Is(err, risk.ErrNotFlat) && !errors.Is(err, bridle.Unauthorized):
		e.Kind, e.Code = ExchangeFailed, NotFlat
	case errors.Is(err, bridle.ErrOutcomeUnknown):
		e.Kind, e.Code = OutcomeUnknown, "OUTCOME_UNKNOWN"
	case isClassified:
		e.Kind = classified.kind
	case isRefusal:
		e.Kind, e.Code = Refused, refusal.Code
	case errors.Is(err, bridle.UnknownMarket):
		e.Kind = Failed
	case errors.Is(err, bridle.ErrRejected):
		e.Kind = ExchangeFailed
	case errors.Is(err, risk.ErrNoPosition), errors.Is(err, risk.ErrNoOrder), errors.Is(err, risk.ErrClosed),
		errors.Is(err, bridle.Unauthorized), errors.Is(err, context.Canceled):
		e.Kind = Failed
	}
	return e
}

// callRecovering runs a host's code and turns its panic into an error. So it does
// with a nil pointer returned as an error, which would panic when it is read.
func callRecovering(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &classifiedError{Internal, fmt.Errorf("panic: %v", r)}
		}
	}()
	if err = f(); err != nil {
		_ = err.Error()
	}
	return err
}
