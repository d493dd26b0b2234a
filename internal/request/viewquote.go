package request

import "strings"

// Quoting has the view mask these texts too, wherever they occur.
func (v *View) Quoting(quoted *strings.Replacer) *View {
	v.quoted = quoted
	return v
}
