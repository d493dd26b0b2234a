package grant

import (
	"bytes"
	"cmp"
	"slices"

	"toolgate/internal/request"
)

// Ground is one cause for which a call is held, or one thing that makes it the kind of call that it is.
type Ground struct {
	// Key is a digest of all that must be the same in a later call.
	Key request.Digest `cbor:"1,keyasint"`
	// Excess is set where the cause is a number past a threshold. It is that number, negated if
	// the rule is against low ones, so that more is always further.
	Excess string `cbor:"2,keyasint,omitempty"`
}

// Grounds are all those of one call.
type Grounds []Ground

// compare orders grounds by key, and then the furthest first.
func (g Ground) compare(other Ground) int {
	if order := bytes.Compare(g.Key[:], other.Key[:]); order != 0 || g.Excess == other.Excess {
		return order
	}
	mine, readMine := request.ParseDecimal(g.Excess)
	theirs, readTheirs := request.ParseDecimal(other.Excess)
	if !readMine || !readTheirs {
		return cmp.Compare(other.Excess, g.Excess)
	}
	return theirs.Cmp(mine)
}

// Sorted returns the grounds in the order that Include needs.
func (g Grounds) Sorted() Grounds { return slices.SortedFunc(slices.Values(g), Ground.compare) }

// Include reports whether each later ground has one of its own among these that is at least as far
// past its threshold. So an approval of one large amount in a list does not cover a list of ten.
func (g Grounds) Include(later Grounds) bool {
	for _, want := range later {
		i := slices.IndexFunc(g, func(have Ground) bool { return have.Key == want.Key })
		if i < 0 || g[i].compare(want) > 0 {
			return false
		}
		g = g[i+1:]
	}
	return true
}
