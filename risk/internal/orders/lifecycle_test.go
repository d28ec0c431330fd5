package orders

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
)

func TestReportsOnlyAdvanceAnOrder(t *testing.T) {
	for from := range stateRejected + 1 {
		for claimed := range stateRejected + 1 {
			actual := nextState(from, eventReported, claimed)
			if from >= stateFilled {
				assert.Equal(t, from, actual, "a final state")
			} else {
				assert.Equal(t, max(from, claimed), actual)
			}
			assert.Equal(t, claimed, nextState(from, eventProven, claimed))
		}
	}
}

func TestAnEntrysEndMovesOnlyADormantLeg(t *testing.T) {
	assert.Equal(t, stateOpen, nextState(stateDormant, eventEntryEnded, stateOpen))
	assert.Equal(t, stateTriggered, nextState(stateTriggered, eventEntryEnded, stateOpen))
	assert.Equal(t, stateOpen, nextState(stateOpen, eventEntryEnded, stateCanceled))
}

func TestAnUnconfirmedCancelIsNotFinal(t *testing.T) {
	order := &Order{}
	order.transition(eventReported, stateCancelUnconfirmed)
	assert.Equal(t, bridle.Canceled, order.Status)
	assert.False(t, order.IsFinal())
	order.transition(eventReported, stateOf(bridle.Filled))
	assert.Equal(t, bridle.Filled, order.Status)
	assert.True(t, order.IsFinal())
}

func TestAnUnknownStatusConfirmsNothing(t *testing.T) {
	assert.Equal(t, stateUnconfirmed, stateOf("scheduled"))
}
