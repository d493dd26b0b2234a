package config

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

type object = map[string]any

// schemaBuilder derives the JSON Schema from the structs, their tags and their comments.
type schemaBuilder struct {
	definitions object
	// comments is keyed by "Type.Field".
	comments map[string]string
}

var (
	anyText      = object{"type": []string{"string", "number", "boolean"}}
	anyReference = ref("reference")
)

func ref(name string) object          { return object{"$ref": "#/definitions/" + name} }
func anyOf(choices ...object) object  { return object{"anyOf": choices} }
func matching(pattern string) object  { return object{"type": "string", "pattern": pattern} }
func listOf(element object) object    { return object{"type": "array", "items": element, "minItems": 1} }
func oneOrMore(element object) object { return anyOf(element, listOf(element)) }
func closed(properties object) object {
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

func buildSchema(t *testing.T) []byte {
	b := schemaBuilder{comments: fieldComments(t), definitions: object{
		"reference": matching(`\$\{[^}]+\}`),
		"duration":  anyOf(matching(`^([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h|d))+$`), object{"const": 0}, anyReference),
		"size":      anyOf(matching(`^[0-9]+(\.[0-9]+)? ?([KkMmGgTt][Ii]?[Bb]|[Bb])?$`), object{"type": "integer", "minimum": 1}, anyReference),
		"number":    anyOf(object{"type": "number"}, matching(jsonNumber.String()), anyReference),
		"switch":    anyOf(object{"type": "boolean"}, anyReference),
		"Condition": conditionSchema(),
	}}
	root := b.section(reflect.TypeFor[Config]())
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "Toolgate config"
	root["patternProperties"] = object{"^x-": object{"description": "A place for YAML anchors."}}
	root["definitions"] = b.definitions
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(root); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func fieldComments(t *testing.T) map[string]string {
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	comments := map[string]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			spec, ok := n.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if section, ok := spec.Type.(*ast.StructType); ok {
				for _, f := range section.Fields.List {
					for _, name := range f.Names {
						comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(f.Doc.Text()), " ")
					}
				}
			}
		}
	}
	return comments
}

func conditionSchema() object {
	operators := object{}
	for _, key := range operatorKeys {
		switch operator := Operator(key); {
		case key == keyOptional || operator.takesSwitch():
			operators[key] = ref("switch")
		case operator.takesNumber():
			operators[key] = anyOf(ref("number"), matching(`\{\{`))
		case operator.takesList():
			operators[key] = oneOrMore(anyText)
		default:
			operators[key] = anyText
		}
	}
	tests := closed(operators)
	tests["minProperties"] = 1
	return object{
		"type": "object", "minProperties": 1, "additionalProperties": tests,
		"properties": object{keyAny: listOf(ref("Condition")), keyExpr: anyText},
	}
}

func (b *schemaBuilder) of(t reflect.Type, f field) object {
	if t.Kind() == reflect.Pointer {
		return b.of(t.Elem(), f)
	}
	switch value := reflect.Zero(t).Interface().(type) {
	case enum:
		return anyOf(object{"enum": value.choices()}, anyReference)
	case Repeatable:
		return anyOf(ref("switch"), ref("duration"))
	case time.Duration:
		return ref("duration")
	case Size:
		return ref("size")
	case Scalar:
		return ref("number")
	case bool:
		return ref("switch")
	case Condition:
		return ref("Condition")
	case string, Secret, Source:
		return anyText
	case Mark:
		return anyOf(matching(markSyntax.String()), anyReference)
	case URL:
		return anyOf(matching(`^https?://`), anyReference)
	case Node:
		return object{}
	case Undo:
		return anyOf(object{"const": "none"}, oneOrMore(b.of(reflect.TypeFor[UndoAction](), f)))
	case Grants:
		return anyOf(object{"const": "none"}, b.define(t))
	case Breaker:
		return anyOf(ref("switch"), b.define(t))
	case Sum:
		return anyOf(anyText, b.define(t))
	case BeforeRead, UndoAction, Health:
		return anyOf(matching("/"), b.define(t))
	case int:
		count := object{"type": "integer", "minimum": 1}
		if f.is(optZero) {
			count["minimum"] = 0
		} else if f.is(optStatus) {
			count["minimum"], count["maximum"] = 100, 599
		}
		return anyOf(count, anyReference)
	}
	switch t.Kind() {
	case reflect.Slice:
		element := b.of(t.Elem(), f)
		list := listOf(element)
		if f.is(optEmpty) {
			delete(list, "minItems")
		}
		if f.is(optList) {
			return list
		}
		return anyOf(list, element)
	case reflect.Map:
		entries := object{"type": "object", "additionalProperties": b.of(t.Elem(), f)}
		if keys, ok := reflect.Zero(t.Key()).Interface().(enum); ok {
			entries["propertyNames"] = object{"enum": keys.choices()}
		}
		if !f.is(optEmpty) {
			entries["minProperties"] = 1
		}
		return entries
	default:
		return b.define(t)
	}
}

func (b *schemaBuilder) define(t reflect.Type) object {
	b.definitions[t.Name()] = b.section(t)
	return ref(t.Name())
}

func (b *schemaBuilder) section(t reflect.Type) object {
	properties := object{}
	section := closed(properties)
	var required []string
	for _, f := range fieldsOf(t) {
		property := maps.Clone(b.of(t.FieldByIndex(f.index).Type, f))
		if _, isRef := property["$ref"]; isRef {
			property = object{"allOf": []object{property}} // draft 7 ignores whatever stands beside $ref
		}
		if description := b.describe(t, f); description != "" {
			property["description"] = description
		}
		// A tool inherits these, and a level's quorum depends on the level.
		if f.fallback != "" && len(f.index) == 1 && f.key != "quorum" {
			property["default"] = f.fallback
			if typedAs(f.fallback).Kind != String {
				property["default"] = json.RawMessage(f.fallback)
			}
		}
		if f.is(optRequired) {
			required = append(required, f.key)
		}
		properties[f.key] = property
	}
	if required != nil {
		section["required"] = required
	}
	if t == reflect.TypeFor[Rule]() {
		var kinds []object
		for _, key := range kindKeys {
			if properties[key] == nil {
				properties[key] = anyText
			}
			kinds = append(kinds, object{"required": []string{key}})
		}
		properties[keyAny] = listOf(ref("Condition"))
		section["oneOf"] = kinds
	}
	return section
}

// describe returns a field's comment, with its key in place of its Go name.
func (b *schemaBuilder) describe(t reflect.Type, f field) string {
	owner, name := t, t.FieldByIndex(f.index).Name
	if embedded := f.index[:len(f.index)-1]; len(embedded) > 0 {
		owner = t.FieldByIndex(embedded).Type
	}
	comment := strings.ReplaceAll(b.comments[owner.Name()+"."+name], "Default (nil)", "Default")
	if rest, ok := strings.CutPrefix(comment, name+" "); ok {
		return f.key + " " + rest
	}
	return comment
}
