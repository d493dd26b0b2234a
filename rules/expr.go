package rules

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"toolgate/config"
	"toolgate/internal/request"
)

// maxCost bounds one evaluation, in CEL's units of about one operation.
const maxCost = 100_000

var textMap = cel.MapType(cel.StringType, cel.StringType)

// variables gives each root its type. Every one is declared everywhere, so that
// one out of place gets the same advice as in a condition.
var variables = map[request.Root]*cel.Type{
	request.RootBody: cel.DynType, request.RootResponse: cel.DynType, request.RootBefore: cel.DynType,
	request.RootQuery: cel.MapType(cel.StringType, cel.DynType), request.RootParam: cel.MapType(cel.StringType, cel.DynType),
	request.RootPath: textMap, request.RootHeader: textMap, request.RootResponseHeader: textMap, request.RootAgent: textMap, request.RootCall: textMap,
	request.RootHook:        textMap,
	request.RootSession:     cel.MapType(cel.StringType, cel.MapType(cel.StringType, cel.BoolType)),
	request.RootEnvironment: cel.StringType, request.RootResponseText: cel.StringType, request.RootStatus: cel.IntType,
}

var celEnv = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		ext.Strings(), ext.Math(), cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}
	for root, t := range variables {
		options = append(options, cel.Variable(string(root), t))
	}
	return cel.NewEnv(options...)
})

// expression is a compiled `expr`.
type expression struct {
	program cel.Program
	// fields are the paths that it spells out. Each is looked up as a condition's
	// would be, so a body that is ambiguous there is ambiguous here.
	fields []request.Field
	// inputs has the members that it names under each root. The name "" stands for
	// the whole root.
	inputs map[request.Root]map[string]request.Field
}

// resultType is what an expression must give, unless its type is known only when it runs.
type resultType struct {
	types []*cel.Type
	// advice completes "it gives a value of type string, …".
	advice string
}

var (
	truthResult  = resultType{[]*cel.Type{cel.BoolType}, "not true or false; add a comparison"}
	amountResult = resultType{
		[]*cel.Type{cel.IntType, cel.UintType, cel.DoubleType, cel.ListType(cel.IntType), cel.ListType(cel.UintType), cel.ListType(cel.DoubleType), cel.ListType(cel.DynType)},
		"not a number or a list of numbers; convert text with double(…)",
	}
)

func (p place) expression(source config.Source, want resultType) *expression {
	reported := len(p.problems)
	fail := func(format string, args ...any) *expression {
		p.problems.Addf(source.Pos, "expr: "+format, args...)
		return nil
	}
	env, err := celEnv()
	if err != nil {
		return fail("%v", err)
	}
	checked, issues := env.Compile(source.Text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return fail("%s, at character %d; correct the CEL, in which text needs quotes and fields start with body, query, path or the like",
			strings.TrimSuffix(first.Message, " (in container '')"), max(first.Location.Column(), 0)+1)
	}
	if t := checked.OutputType(); !t.IsExactType(cel.DynType) && !slices.ContainsFunc(want.types, func(w *cel.Type) bool { return t.IsExactType(w) }) {
		return fail("it gives a value of type %s, %s", t, want.advice)
	}
	e := &expression{inputs: map[request.Root]map[string]request.Field{}}
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		p.reads(e, ident, source.Pos)
	}
	if len(p.problems) > reported {
		return nil
	}
	e.program, err = env.Program(checked, cel.CustomDecoratorV2(forJSON), cel.CostTracking(dynamicCost{}), cel.CostLimit(maxCost))
	if err != nil {
		return fail("%v", err)
	}
	return e
}

// reads records what the expression reads through one identifier.
func (p place) reads(e *expression, ident ast.NavigableExpr, pos config.Position) {
	start, isRoot := pathOf(ident)
	if start == "" {
		return
	}
	path, member := start, ""
	for at := ident; ; {
		parent, ok := at.Parent()
		if !ok {
			break
		}
		from, key := selection(parent)
		if from == nil || from.ID() != at.ID() {
			break
		}
		if name, isName := key.(types.String); isName && at == ident {
			member = string(name)
		}
		path, at = path+"."+escapeName(key), parent
	}
	if !isRoot && path == start {
		// A loop's variable by itself adds no field. It may be a map's key and not
		// an element, and what it ranges over is recorded anyway.
		return
	}
	f, ok := p.field(config.Source{Text: path, Pos: pos})
	if !ok {
		return
	}
	e.fields = append(e.fields, f)
	if !isRoot {
		return
	}
	if e.inputs[f.Root()] == nil {
		e.inputs[f.Root()] = map[string]request.Field{}
	}
	if member != "" {
		start += "." + escapeName(types.String(member))
	}
	e.inputs[f.Root()][member] = fixedField(start)
}

// pathOf returns the field that an expression stands for, or "". A variable that
// ranges over body.items stands for body.items.#.
func pathOf(e ast.NavigableExpr) (path string, isRoot bool) {
	if e.Kind() != ast.IdentKind {
		from, key := selection(e)
		if from == nil {
			return "", false
		}
		if path, _ = pathOf(from); path == "" {
			return "", false
		}
		return path + "." + escapeName(key), false
	}
	name, global := strings.CutPrefix(e.AsIdent(), ".")
	for inner := e; !global; {
		outer, ok := inner.Parent()
		if !ok {
			break
		}
		if outer.Kind() == ast.ComprehensionKind {
			if loop := outer.AsComprehension(); loop.IterVar() == name && loop.IterRange().ID() != inner.ID() {
				if path, _ = pathOf(loop.IterRange().(ast.NavigableExpr)); path != "" {
					path += ".#"
				}
				return path, false
			}
		}
		inner = outer
	}
	if variables[request.Root(name)] == nil {
		return "", false
	}
	return name, true
}

// selection takes a.name, a["name"], a[0] and "name" in header apart. It returns
// nil for anything else.
func selection(e ast.NavigableExpr) (from ast.NavigableExpr, key ref.Val) {
	if e.Kind() == ast.SelectKind {
		return e.Children()[0], types.String(e.AsSelect().FieldName())
	}
	if e.Kind() != ast.CallKind {
		return nil, nil
	}
	var index ast.NavigableExpr
	switch args := e.Children(); e.AsCall().FunctionName() {
	case operators.Index:
		from, index = args[0], args[1]
	case operators.In:
		// `"x" in header` names a member of a root. Deeper down, as in
		// `"x" in body.tags`, it may test for an element of a list instead.
		if _, isRoot := pathOf(args[1]); !isRoot || !args[0].Type().IsExactType(types.StringType) {
			return nil, nil
		}
		from, index = args[1], args[0]
	default:
		return nil, nil
	}
	if index.Kind() != ast.LiteralKind {
		return nil, nil
	}
	return from, index.AsLiteral()
}

var nameEscaper = strings.NewReplacer(
	`\`, `\\`, `.`, `\.`, `#`, `\#`, `*`, `\*`, `?`, `\?`, `@`, `\@`, `|`, `\|`,
	`(`, `\(`, `)`, `\)`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`,
)

func escapeName(key ref.Val) string { return nameEscaper.Replace(fmt.Sprint(key.Value())) }

// eval is in doubt on any error, and where a field that the expression names is unreadable.
func (e *expression) eval(s *request.Scope, why *[]request.Value) (truth, error) {
	out, err := e.value(s, why)
	if matches, ok := out.(types.Bool); ok {
		return truthOf(bool(matches)), nil
	}
	return doubt, err
}

// value runs the expression, and adds what it read to why. A failure of the expression
// is a value of CEL's error type. The error is a *refusal.Error.
func (e *expression) value(s *request.Scope, why *[]request.Value) (ref.Val, error) {
	readable, start := true, len(*why)
	for _, f := range e.fields {
		values, err := s.Lookup(f)
		if err != nil {
			return nil, err
		}
		for _, v := range values {
			readable = readable && v.Kind() != request.Unreadable
			if len(*why) < start+maxEvidence {
				*why = append(*why, v)
			}
		}
	}
	if !readable {
		return celError("a field is unreadable"), nil
	}
	input := make(map[string]any, len(e.inputs))
	for root, members := range e.inputs {
		value, err := celVariable(s, root, members)
		if err != nil {
			return nil, err
		}
		input[string(root)] = value
	}
	out, _, err := e.program.Eval(input)
	if err != nil {
		return types.WrapErr(err), nil
	}
	return out, nil
}
