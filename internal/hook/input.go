package hook

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// input is a tool's input, by field.
type input map[string]jsontext.Value

var errNotText = errors.New("its tool_input has text that is not valid Unicode")

// readInput puts input that is one text, as for Codex's free-form tools, under the field "input".
func readInput(value jsontext.Value) (in input, _ error) {
	switch value.Kind() {
	case '"':
		return input{"input": value}, nil
	case '{':
		if json.Unmarshal(value, &in) != nil {
			return nil, errNotText
		}
		return in, nil
	default:
		return nil, errors.New("its tool_input is missing, or is not an object")
	}
}

// canonical returns the input as JSON, with its fields in order.
func (in input) canonical() ([]byte, error) {
	text, err := json.Marshal(in, json.Deterministic(true))
	if err != nil {
		return nil, errNotText
	}
	return text, nil
}

// text returns a field that must be there, and not empty.
func (in input) text(field string) (text string, _ error) {
	if json.Unmarshal(in[field], &text) != nil || text == "" {
		return "", fmt.Errorf("its tool_input needs %s as text", field)
	}
	return text, nil
}

// texts returns a field that may be missing, one text or a list of them.
func (in input) texts(field string) (texts []string, _ error) {
	var one string
	switch value := in[field]; {
	case field == "" || value == nil || value.Kind() == 'n':
		return nil, nil
	case json.Unmarshal(value, &one) == nil:
		return []string{one}, nil
	case json.Unmarshal(value, &texts) == nil:
		return texts, nil
	}
	return nil, fmt.Errorf("the %s in its tool_input is not text", field)
}

// takeOr removes a field of text and returns it, or the fallback if it is missing or empty.
func (in input) takeOr(field, fallback string) (text string, _ error) {
	if field == "" || in[field] == nil {
		return fallback, nil
	}
	if json.Unmarshal(in[field], &text) != nil {
		return "", fmt.Errorf("the %s in its tool_input is not text", field)
	}
	if delete(in, field); text == "" {
		return fallback, nil
	}
	return text, nil
}

// takeProse removes a field that changes nothing of what runs, and that a model words anew on a retry.
func (in input) takeProse(field string) string {
	prose, _ := in.takeOr(field, "") // if it is no text it stays
	return prose
}

func (in input) set(field, text string) (err error) {
	in[field], err = json.Marshal(text)
	return err
}

// add sets a common field to a list. The host's input must not have one of that name, which would be lost.
func (in input) add(field string, texts []string) (err error) {
	if in[field] != nil {
		return fmt.Errorf("its tool_input has %s, which this tool is not known to take", field)
	}
	in[field], err = json.Marshal(texts)
	return err
}
