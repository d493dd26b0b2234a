package call

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/request"
)

// Amendment is a reviewer's counter-offer, as the call that it replaces has it.
type Amendment struct {
	// ID is that of the changed call.
	ID ID `cbor:"1,keyasint" json:"id"`
	// Changes are deleted with the body of the call that they change.
	Changes Changes `cbor:"2,keyasint,omitempty" json:"changes"`
	// State is empty while the offer stands. After that it is the changed call's, which has been sent or has ended.
	State State `cbor:"3,keyasint,omitempty" json:"state,omitempty"`
	// Revised is the latest offer, where a reviewer has changed this one again before the agent sent it.
	Revised *Amendment `cbor:"4,keyasint,omitempty" json:"-"`
	// Comment is that of the reviewer who made the offer, or of the one who has since rejected it.
	Comment string `cbor:"5,keyasint,omitempty" json:"-"`
}

// Latest is the offer of which the agent is told. The amendment may be nil.
func (a *Amendment) Latest() *Amendment {
	if a != nil && a.Revised != nil {
		return a.Revised
	}
	return a
}

// Revise puts a counter-offer for the changed call in that call's place.
func (a *Amendment) Revise(next *Amendment) {
	changes := Changes{}
	for name, value := range a.Latest().Changes {
		if !next.Changes.replace(name) {
			changes[name] = value
		}
	}
	maps.Copy(changes, next.Changes)
	a.Revised = &Amendment{ID: next.ID, Changes: changes, Comment: next.Comment}
}

// words is what the agent is told of the offer.
func (a *Amendment) words(takeOffer string) string {
	ended := "A reviewer rejected this call, and offered a changed one, the call " + string(a.ID) + ". That " + a.State.Phrase() +
		", so the offer no longer stands. Do not send either as a new call, or work around this."
	switch {
	case a.State == Rejected:
		return ended + commentWords(a.Comment)
	case a.State != "":
		return ended
	case len(a.Changes) == 0:
		return "A reviewer rejected this call, and offered a changed one, whose changes are no longer kept. Do not send it again or work around it." + commentWords(a.Comment)
	}
	return "A reviewer rejected this call, and offers a changed one. " + fmt.Sprintf(takeOffer, a.Changes) +
		" Do not send the original again or work around it." + commentWords(a.Comment)
}

// Changes are new values, as JSON, for some of a request's fields.
type Changes map[string]jsontext.Value

// String reads like `body.amount set to 150 and body.note set to "late"`.
func (c Changes) String() string {
	var phrases []string
	for _, field := range slices.Sorted(maps.Keys(c)) {
		phrases = append(phrases, field+" set to "+string(c[field]))
	}
	return strings.Join(phrases, " and ")
}

// replace reports whether one of the changes is to a field, or to something that has it inside.
func (c Changes) replace(name string) bool {
	field, _ := request.ParseField(name) // each was read when its change was made
	for other := range c {
		if outer, _ := request.ParseField(other); field.Within(outer) {
			return true
		}
	}
	return false
}
