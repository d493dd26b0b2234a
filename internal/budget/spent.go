package budget

import (
	"time"

	"github.com/cockroachdb/apd/v3"
)

// Spent is the sum of the charges that are still in the window, in plain digits. The account may be nil.
func (a *Account) Spent(now time.Time) string {
	if a == nil {
		return "0"
	}
	total := new(apd.Decimal)
	for _, slot := range a.Slots {
		if now.Before(slot.Until) {
			_, _ = arithmetic.Add(total, total, decimal(slot.Sum))
		}
	}
	total.Reduce(total)
	return total.Text('f')
}
