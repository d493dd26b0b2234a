package request

// maxAnswer bounds an answer that fields are read from, once decompressed.
const maxAnswer = 16 << 20

// parsedAnswer is an answer's body, as fields and as text.
type parsedAnswer struct {
	of         *Answer
	root, text node
}

// parseAnswer reads an answer's body, unless *kept holds it already.
func parseAnswer(kept **parsedAnswer, a *Answer) *parsedAnswer {
	if *kept == nil || (*kept).of != a {
		root, text := answerNodes(a)
		*kept = &parsedAnswer{of: a, root: root, text: text}
	}
	return *kept
}

// answerNodes takes JSON under any label, since servers are careless with them,
// and a form only where it is labelled as one.
func answerNodes(a *Answer) (root, text node) {
	unreadable := node{kind: Unreadable}
	if a == nil || a.Partial {
		return unreadable, unreadable
	}
	a, err := a.Decoded(maxAnswer)
	if err != nil {
		return unreadable, unreadable
	}
	if len(a.Body) == 0 {
		return node{}, node{kind: String}
	}

	read := readJSON
	if media, _, _ := parseMediaType(a.Header.Get("Content-Type")); media == formType && !wellFormed(a.Body) {
		read = readForm
	}
	doc, err := read(a.Body, defaultNestingLimit)
	if err != nil {
		return unreadable, textNode(string(a.Body))
	}
	return doc.root, textNode(doc.text)
}
