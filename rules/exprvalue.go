package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/request"
)

// maxTokens bounds a list or an object that an expression is given: as CEL values,
// its parts take many times the memory of its text.
const maxTokens = 100_000

func celError(cause string) ref.Val { return types.NewErrFromString(cause) }

// celVariable builds one root's value, with only the members that are named.
func celVariable(s *request.Scope, root request.Root, members map[string]request.Field) (ref.Val, error) {
	if root == request.RootResponse || root == request.RootBefore {
		// An empty answer does not prove that a field is absent.
		if whole, _ := s.Lookup(fixedField(string(root))); whole[0].Kind() == request.Missing {
			return celError("the answer is empty"), nil
		}
	}
	named := map[ref.Val]ref.Val{}
	for name, f := range members {
		values, err := s.Lookup(f)
		if err != nil {
			return nil, err
		}
		switch v := values[0]; {
		case v.Kind() == request.Missing && root == request.RootSession: // has(session.marks.x) is then false, and no error
			named[types.String(name)] = types.NewRefValMap(types.DefaultTypeAdapter, nil)
		case v.Kind() == request.Missing && (name != "" || root == request.RootBody || root == request.RootQuery):
		case name == "":
			return celValue(v), nil
		default:
			named[types.String(name)] = celValue(v)
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, named), nil
}

func celValue(v request.Value) ref.Val {
	switch text, _ := v.Text(); v.Kind() {
	case request.String:
		return types.String(text)
	case request.Number:
		return celNumber(text)
	default:
	}
	text := v.JSON()
	if hasMoreTokens(text, maxTokens) {
		return celError("the value has too many parts")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return celError("the field is missing or unreadable")
	}
	return fromJSON(decoded)
}

func hasMoreTokens(text []byte, limit int) bool {
	if len(text) <= limit {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for range limit + 1 {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

func fromJSON(decoded any) ref.Val {
	switch v := decoded.(type) {
	case json.Number:
		return celNumber(string(v))
	case []any:
		list := make([]ref.Val, len(v))
		for i, element := range v {
			list[i] = fromJSON(element)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, list)
	case map[string]any:
		members, spellings := make(map[ref.Val]ref.Val, len(v)), make(map[string]int, len(v))
		for name, member := range v {
			members[types.String(name)] = fromJSON(member)
			spellings[fold(name)]++
		}
		return object{types.NewRefValMap(types.DefaultTypeAdapter, members), spellings}
	default:
		return types.DefaultTypeAdapter.NativeToValue(v)
	}
}

// celNumber gives a whole number as an int and any other as a double. One that
// neither keeps to its last digit is an error, since rounding could carry it past a threshold.
func celNumber(text string) ref.Val {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(whole)
	}
	if exact, ok := request.ParseDecimal(text); ok {
		if whole, err := exact.Int64(); err == nil {
			return types.Int(whole)
		}
		near, _ := strconv.ParseFloat(text, 64) // out of range, it fails the comparison below
		if back, ok := request.ParseDecimal(strconv.FormatFloat(near, 'e', -1, 64)); ok && back.Cmp(exact) == 0 {
			return types.Double(near)
		}
	}
	return celError("the number has too many digits")
}

// celAmounts yields a number, or those of a list, with nil for anything else.
func celAmounts(v ref.Val) iter.Seq[*apd.Decimal] {
	return func(yield func(*apd.Decimal) bool) {
		list, isList := v.(traits.Lister)
		if !isList {
			yield(celAmount(v))
			return
		}
		for i := list.Iterator(); i.HasNext() == types.True; {
			if !yield(celAmount(i.Next())) {
				return
			}
		}
	}
}

// celAmount takes no text for a number, since + would have joined "1.0" and "999", and not added them.
func celAmount(v ref.Val) *apd.Decimal {
	var text string
	switch number := v.(type) {
	case types.Int, types.Uint:
		text = fmt.Sprint(number.Value())
	case types.Double:
		// A double keeps 15 decimal digits. Past those, 0.1 * 3 is not 0.3.
		text = strconv.FormatFloat(float64(number), 'g', 15, 64)
	}
	amount, _ := request.ParseDecimal(text)
	return amount
}

// object is a JSON object in which a name that is sent in another letter case is
// an error, and not absent.
type object struct {
	traits.Mapper
	spellings map[string]int
}

func (o object) Find(key ref.Val) (ref.Val, bool) {
	value, found := o.Mapper.Find(key)
	if name, ok := key.(types.String); ok {
		if n := o.spellings[fold(string(name))]; n > 1 || n == 1 && !found {
			return celError("the name is sent in another letter case"), false
		}
	}
	return value, found
}

func (o object) Get(key ref.Val) ref.Val {
	if value, _ := o.Find(key); value != nil {
		return value
	}
	return o.Mapper.Get(key)
}

func (o object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if !found && value != nil {
		return value
	}
	return types.Bool(found)
}

// jsonOperators replace CEL's own, which suit typed messages better than JSON: to
// CEL, "true" == true is false, which would disarm a rule, and 9.99 * 3 is an error.
var jsonOperators = map[string]func(a, b ref.Val) ref.Val{
	operators.Equals: celEqual,
	operators.NotEquals: func(a, b ref.Val) ref.Val {
		equal := celEqual(a, b)
		if known, ok := equal.(types.Bool); ok {
			return !known
		}
		return equal
	},
	operators.In:       celIn,
	operators.Add:      arithmetic(traits.Adder.Add),
	operators.Subtract: arithmetic(traits.Subtractor.Subtract),
	operators.Multiply: arithmetic(traits.Multiplier.Multiply),
	operators.Divide:   arithmetic(traits.Divider.Divide),
}

func forJSON(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	c, ok := node.(interpreter.InterpretableCall)
	if !ok || jsonOperators[c.Function()] == nil {
		return node, nil
	}
	operator := jsonOperators[c.Function()]
	return interpreter.NewCall(c.ID(), c.Function(), c.OverloadID(), c.Args(), func(args ...ref.Val) ref.Val {
		return operator(args[0], args[1])
	}), nil
}

func celEqual(a, b ref.Val) ref.Val {
	numeric := func(v ref.Val) bool {
		return v.Type() == types.IntType || v.Type() == types.DoubleType || v.Type() == types.UintType
	}
	if a.Type() == b.Type() || numeric(a) && numeric(b) || a == types.NullValue || b == types.NullValue {
		return types.Equal(a, b)
	}
	return celError("values of different types are compared")
}

func celIn(value, container ref.Val) ref.Val {
	switch c := container.(type) {
	case traits.Lister:
		var result ref.Val = types.False
		for i := c.Iterator(); i.HasNext() == types.True; {
			if equal := celEqual(value, i.Next()); equal == types.True {
				return equal
			} else if equal != types.False {
				result = equal
			}
		}
		return result
	case traits.Container:
		return c.Contains(value)
	default:
		return types.NoSuchOverloadErr()
	}
}

// arithmetic applies an operator, first making an int a double if it meets one.
func arithmetic[T any](apply func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if a.Type() == types.IntType && b.Type() == types.DoubleType || a.Type() == types.DoubleType && b.Type() == types.IntType {
			a, b = a.ConvertToType(types.DoubleType), b.ConvertToType(types.DoubleType)
		}
		if operand, ok := a.(T); ok {
			return apply(operand, b)
		}
		return types.NoSuchOverloadErr()
	}
}

// dynamicCost prices a call by its arguments' sizes where their types were not
// known at load. CEL would count it as one operation, however long the list.
type dynamicCost struct{}

func (dynamicCost) CallCost(function, overload string, args []ref.Val, _ ref.Val) *uint64 {
	if overload != "" {
		return nil
	}
	cost := uint64(1)
	for _, arg := range args {
		switch v := arg.(type) {
		case types.String:
			cost += uint64(len(v)) / 100
		case traits.Lister:
			if size, ok := v.Size().(types.Int); ok && function != overloads.Size {
				cost += uint64(size)
			}
		}
	}
	return &cost
}
