package matching

import (
	"slices"
	"sort"
	"time"

	"github.com/bridle-go/bridle"
)

// ladder is a sorted list of the orders that a price reaches by moving one way: up if direction
// is Buy. The order it reaches first, by price and then by age, is kept last.
type ladder struct {
	direction bridle.Side
	orders    []*order
}

// search returns the index at which o belongs.
func (d *ladder) search(o *order) int {
	level := o.level()
	return sort.Search(len(d.orders), func(i int) bool {
		other := d.orders[i]
		if other.level().Equal(level) {
			return other.ID <= o.ID
		}
		return d.direction.Beyond(level, other.level())
	})
}

func (d *ladder) add(o *order) { d.orders = slices.Insert(d.orders, d.search(o), o) }

func (d *ladder) remove(o *order) {
	i := d.search(o)
	d.orders = slices.Delete(d.orders, i, i+1)
}

// first returns the order reached first, or nil.
func (d *ladder) first() *order {
	if len(d.orders) == 0 {
		return nil
	}
	return d.orders[len(d.orders)-1]
}

// firstAt is first among the orders that had been placed by t.
func (d *ladder) firstAt(t time.Time) *order {
	for _, o := range slices.Backward(d.orders) {
		if !o.Placed.After(t) {
			return o
		}
	}
	return nil
}
