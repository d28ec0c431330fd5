package replication

import (
	"strconv"
	"time"
)

// gatherTrades adds a row for each closed trade that this gate has logged.
func (r *Replica) gatherTrades(b *Batch) {
	ledger := &r.account.Positions.Trades
	for _, row := range ledger.UnstoredRows() {
		b.add(encodeRow(tradePrefix+strconv.Itoa(row.Slot()), &row, time.Time{}), func(written bool) {
			if written {
				ledger.MergeRow(&row)
			}
		})
	}
}
