// Package schemarule checks JSON text against a JSON Schema.
package schemarule

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"toolgate/config"
	"toolgate/rules/finding"
)

const (
	codeInvalid = "SCHEMA_INVALID"

	maxBytes  = 16 << 20
	maxDepth  = 64
	maxValues = 100_000
	// Numbers are compared as exact fractions, whose cost grows with their digits and exponent.
	maxDigits = 400
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{codeInvalid: config.Deny}}

type checker struct {
	finding.Catalog
	document   any
	validators sync.Pool // of *validator
}

// New returns the checker for a schema rule.
func New(rule config.Rule) (finding.Checker, error) {
	document, err := decode(string(bytes.TrimPrefix(rule.Schema, []byte("\ufeff"))))
	if err != nil {
		return nil, fmt.Errorf("schema %s %w", rule.SchemaPath, err)
	}
	v, err := compile(document)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("schema %s refers to %q, and nothing outside the file is loaded; copy it into $defs",
			rule.SchemaPath, strings.TrimPrefix(outside.URL, baseURL))
	}
	if err != nil {
		message := strings.ReplaceAll(err.Error(), baseURL+documentName, "")
		return nil, fmt.Errorf("schema %s is not a valid JSON Schema: %s", rule.SchemaPath, strings.Join(strings.Fields(message), " "))
	}
	c := &checker{Catalog: catalog, document: document}
	c.validators.Put(v)
	return c, nil
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	body, err := decode(text)
	if err != nil {
		return c.Refuse("The body %v.", err)
	}
	v, ok := c.validators.Get().(*validator)
	if !ok {
		if v, err = compile(c.document); err != nil {
			return c.Refuse("The schema could not be compiled.")
		}
	}
	defer c.validators.Put(v)
	err = v.validate(body)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return c.Refuse("%s", describe(failure))
	}
	if err != nil {
		return c.Refuse("The body %v.", err)
	}
	return nil
}

// decode reads one strict JSON value within the limits. Its errors complete "The body …".
func decode(text string) (any, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	}
	tokens := jsontext.NewDecoder(strings.NewReader(text))
	for count := 0; ; count++ {
		token, err := tokens.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
			if err != nil {
				return nil, errors.New("is not one JSON value")
			}
			return value, nil
		case errors.Is(err, jsontext.ErrDuplicateName):
			return nil, fmt.Errorf("repeats a key after byte %d", tokens.InputOffset())
		case err != nil:
			return nil, fmt.Errorf("is not valid JSON after byte %d", tokens.InputOffset())
		case tokens.StackDepth() > maxDepth:
			return nil, fmt.Errorf("is nested more than %d deep", maxDepth)
		case count >= maxValues:
			return nil, fmt.Errorf("has more than %d keys, values and brackets", maxValues)
		case token.Kind() == '0' && !cheapToCompare(token.String()):
			return nil, fmt.Errorf("has a number too long to compare at %s", finding.Quote(string(tokens.StackPointer())))
		}
	}
}

func cheapToCompare(number string) bool {
	if len(number) > maxDigits {
		return false
	}
	at := strings.IndexAny(number, "eE")
	if at < 0 {
		return true
	}
	exponent, err := strconv.Atoi(number[at+1:])
	return err == nil && -maxDigits <= exponent && exponent <= maxDigits
}
