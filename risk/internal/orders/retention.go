package orders

import "time"

func (b *Book) retire(order *Order, now time.Time) {
	if !order.endedAt.IsZero() {
		return
	}
	order.endedAt = now
	if order.Retention() == NamedRetention {
		b.named = append(b.named, order)
	} else {
		b.unnamed = append(b.unnamed, order)
	}
}

// Prune drops the orders that ended long ago.
func (b *Book) Prune(now time.Time) {
	b.pruneQueue(&b.unnamed, unnamedRetention, now)
	b.pruneQueue(&b.named, NamedRetention, now)
}

func (b *Book) pruneQueue(queue *[]*Order, keep time.Duration, now time.Time) {
	for len(*queue) > 0 && now.Sub((*queue)[0].endedAt) > keep {
		order := (*queue)[0]
		(*queue)[0], *queue = nil, (*queue)[1:]
		if _, live := b.Live[order]; live {
			order.endedAt = time.Time{} // the venue has shown that it had not ended after all
			continue
		}
		if order.Intent != nil && !order.Intent.Logged {
			order.endedAt = now // the log is failing
		}
		if now.Sub(order.endedAt) <= order.Retention() {
			b.named = append(b.named, order)
			continue
		}
		b.remove(order)
	}
}

// TruncateEnded drops the oldest ended orders beyond keepCount in each queue.
func (b *Book) TruncateEnded(keepCount int) {
	for _, queue := range []*[]*Order{&b.unnamed, &b.named} {
		for len(*queue) > keepCount {
			order := (*queue)[0]
			(*queue)[0], *queue = nil, (*queue)[1:]
			if _, live := b.Live[order]; live {
				order.endedAt = time.Time{}
			} else {
				b.remove(order)
			}
		}
	}
}

func (b *Book) remove(order *Order) {
	if b.ByRef[order.Ref] == order {
		delete(b.ByRef, order.Ref)
	}
	delete(b.ByID, order.ID)
	if order.Intent != nil && b.byClientID[order.clientKey()] == order {
		delete(b.byClientID, order.clientKey())
	}
}
