// Package display holds the forms in which an agent's text is shown to people,
// so that it cannot deceive them or steer their terminal.
package display

// Mask stands for a value that people may not see.
const Mask = "[redacted]"

// Form is what a Layout is made for.
type Form uint8

const (
	// ForTerminal has each value on one line, so a string is quoted and escaped. The admin API gives it too.
	ForTerminal Form = iota
	// ForPage leaves a string as its own text, with its lines.
	ForPage
)

// Layout is a request laid out for a reviewer. It holds all that will be sent
// after the path, except what is masked or cut. Every string in it is plain text, with
// invisible characters marked unless it is a Line's Value; it has no HTML, and must be escaped like any text.
type Layout struct {
	Query, Headers, Body []Line
	// Format describes the body, as in "JSON, 1.2 KiB". It is empty if there is none.
	Format string
	// HeadCut says that there was no room for all of the query and headers, and BodyCut of the body.
	HeadCut, BodyCut bool
}

// Line is one line of a Layout.
type Line struct {
	// Field is the concrete field that the line shows, spelled as in a rule's evidence. It
	// is empty for a closing bracket, and in a body whose fields cannot be read.
	Field string
	// Indent is the line's depth of nesting.
	Indent int
	Text   string
	// HasValue says that Text is only the start of the line. Value follows it, and then End. Value is
	// a string's own text, with no quotes, escapes or marks. Only a layout ForPage has such lines.
	HasValue   bool
	Value, End string
	// Masked marks a line that has Mask in place of a value, and Cut one that has CutMark.
	Masked, Cut bool
}

// Span is the bytes of a text from From up to To.
type Span struct{ From, To int }
