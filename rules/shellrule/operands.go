package shellrule

import (
	"slices"
	"strings"

	"toolgate/rules/finding"
)

// usage is a command of a known program, with its words sorted out.
type usage struct {
	*program
	invocation
	// shellIn is where the shell is. An option such as git -C changes only the invocation's folders.
	shellIn folders

	given    []string // the options, by their first names
	values   []value
	operands []argument
}

type value struct {
	argument
	role role
}

func (u *usage) has(option string) bool { return slices.Contains(u.given, option) }

func (u *usage) valueOf(r role) (argument, bool) {
	for _, v := range slices.Backward(u.values) {
		if v.role == r {
			return v.argument, true
		}
	}
	return argument{}, false
}

// readWords tells options from operands as getopt does.
func (s *script) readWords(p *program, call invocation) *usage {
	u := &usage{program: p, invocation: call, shellIn: call.in}
	for rest := call.args; len(rest) > 0; {
		arg := rest[0]
		switch rest = rest[1:]; {
		case arg.mayHideOption():
			s.computedWord(u, arg)
			fallthrough
		case !arg.isOption() || arg.text == "-":
			if u.operands = append(u.operands, arg); p.Ordered {
				u.operands, rest = append(u.operands, rest...), nil
			}
		case arg.text == "--" && arg.certainty == exact:
			u.operands, rest = append(u.operands, rest...), nil
		case strings.HasPrefix(arg.text, "--"):
			rest = s.longOption(u, arg, rest)
		default:
			rest = s.shortOptions(u, arg, rest)
		}
	}
	for _, options := range p.Never {
		if !slices.ContainsFunc(strings.Fields(options), func(o string) bool { return !u.has(o) }) {
			s.object(codeNotAllowed, finding.Quote(p.name)+" may not be given all of "+finding.Quote(options)+" at once.")
		}
	}
	return u
}

// isLenient reports whether an entry of `allow` vouches for what the data does not have.
func (u *usage) isLenient() bool { return u.Open && (u.entry != nil || u.preset == "") }

func (s *script) computedWord(u *usage, arg argument) {
	if !u.isLenient() {
		s.object(codeUnclear, finding.Quote(u.name)+" is given "+s.name(arg)+", which is computed at run time.")
	}
}

func (s *script) unknownOption(u *usage, option string) {
	if !u.isLenient() && (u.entry == nil || !slices.Contains(u.entry.words, option)) {
		s.object(codeNotAllowed, "The option "+finding.Quote(option)+" of "+finding.Quote(u.name)+" is not known to be harmless.")
	}
}

// longOption returns the words that are left. An abbreviated name is not known.
func (s *script) longOption(u *usage, arg argument, rest []argument) []argument {
	name, text, hasValue := strings.Cut(arg.text, "=")
	o, known := u.options[name]
	switch {
	case !known:
		s.unknownOption(u, name)
		s.path(arg, roleMention, u.in)
	case o.value == roleNone || o.attached && !hasValue:
		u.given = append(u.given, o.name)
	case hasValue:
		arg.text = text
		u.given, u.values = append(u.given, o.name), append(u.values, value{arg, o.value})
	default:
		return s.nextValue(u, o, rest)
	}
	return rest
}

// shortOptions reads a cluster such as -rn or -ofile, and returns the words that are left.
func (s *script) shortOptions(u *usage, arg argument, rest []argument) []argument {
	for i := 1; i < len(arg.text); i++ {
		o, known := u.options["-"+arg.text[i:i+1]]
		text := arg.text[i+1:]
		afterNumber := digits(arg.text[i-1 : i]) // in head -5c, the c is a unit and takes no value
		switch {
		case !known || o.value != roleNone && (afterNumber || u.Apart && text != ""):
			s.unknownOption(u, arg.text)
			return rest
		case o.value == roleNone || o.attached && text == "":
			u.given = append(u.given, o.name)
		case text != "":
			arg.text = text
			u.given, u.values = append(u.given, o.name), append(u.values, value{arg, o.value})
			if after, equals := strings.CutPrefix(text, "="); equals && o.value == roleRead { // rg drops the =
				arg.text = after
				u.values = append(u.values, value{arg, o.value})
			}
			return rest
		default:
			return s.nextValue(u, o, rest)
		}
	}
	return rest
}

// nextValue takes an option's value from the words that follow it, and returns those that are left.
func (s *script) nextValue(u *usage, o option, rest []argument) []argument {
	count := 1
	if o.value == rolePair {
		count = 2
	}
	count = min(count, len(rest))
	u.given = append(u.given, o.name)
	for _, arg := range rest[:count] {
		u.values = append(u.values, value{arg, o.value})
		if arg.isGlob() || arg.found != nil { // all but the first of its matches are operands
			u.operands = append(u.operands, arg)
		} else if arg.splits && !arg.isPipe() {
			s.computedWord(u, arg)
		}
		if u.LooksAhead && (arg.isOption() || arg.mayHideOption()) {
			s.object(codeUnclear, finding.Quote(u.name)+" may take "+s.name(arg)+" for an option; join it to "+finding.Quote(o.name)+".")
		}
	}
	return rest[count:]
}

// operandRole is that of the operands which are neither First nor Last.
func (u *usage) operandRole() role {
	for option, r := range u.With {
		if u.has(option) {
			return r
		}
	}
	return u.Operands
}

// takeFirst moves the first operand among the values, if it has a role of its own.
func (u *usage) takeFirst() {
	if u.First == roleNone || len(u.operands) == 0 || slices.ContainsFunc(strings.Fields(u.FirstFrom), u.has) {
		return
	}
	first := u.operands[0]
	u.values = append(u.values, value{first, u.First})
	if first.certainty <= inHome || first.certainty == computed && !first.splits && first.found == nil {
		u.operands = u.operands[1:]
	}
	// To BSD's sed -i the empty word was a suffix, and the script comes next.
	if u.First == roleSed && first.text == "" && len(u.operands) > 0 {
		u.values = append(u.values, value{u.operands[0], u.First})
	}
}

// use judges each word of a command in its role.
func (s *script) use(u *usage) outcome {
	u.takeFirst()
	s.enterOwnFolder(u)
	s.scripts(u)
	as := u.operandRole()
	if _, given := u.valueOf(u.Last); u.Last != roleNone && !given && len(u.operands) > 0 {
		last := len(u.operands) - 1
		u.values = append(u.values, value{u.operands[last], u.Last})
		if u.operands[last].certainty <= inHome {
			u.operands = u.operands[:last]
		}
	}
	for _, v := range u.values {
		s.value(u, v)
	}
	switch as {
	case roleCommand, roleEnvironment, roleRepeated, roleSubcommand, roleScript, roleCode:
		return s.runs(u, as)
	case roleFolder:
		return outcome{succeeded: s.changeFolder(u), failed: u.in}
	default:
	}
	for _, arg := range u.operands {
		s.value(u, value{arg, as})
	}
	return outcome{succeeded: u.shellIn, failed: u.shellIn, prints: u.printedNames()}
}

// enterOwnFolder follows an option such as git -C.
func (s *script) enterOwnFolder(u *usage) {
	var given []argument
	for _, v := range u.values {
		if v.role == roleFolder {
			given = append(given, v.argument)
		}
	}
	switch {
	case len(given) == 0:
	case len(given) > 1: // git goes to each in turn, and env only to the last
		s.object(codeUnclear, finding.Quote(u.name)+" is given more than one folder to go to.")
	case slices.ContainsFunc(u.operands, func(arg argument) bool { return arg.found != nil }):
		s.object(codeUnclear, finding.Quote(u.name)+" goes to "+s.name(given[0])+", where the names from find stand for other files.")
	default:
		u.in = s.enter(given[0], u.in)
	}
}

func (s *script) value(u *usage, v value) {
	switch v.role {
	case roleNone:
		if !u.isLenient() && (u.Only == nil || v.isGlob() || v.splits || !u.Only.MatchString(v.text)) {
			s.object(codeNotAllowed, finding.Quote(u.name)+" is given "+s.name(v.argument)+", which is not known to be harmless.")
		}
	case roleMention, roleRead, roleWrite, roleReplace:
		s.path(v.argument, v.role, u.in)
	case rolePathspec:
		s.pathspec(v.argument, u.in)
	case roleLines:
		s.afterColon(v.argument, u.in)
	case roleCompare:
		s.compare(v.argument, u)
	case roleTarget:
		s.target(v.argument, u)
	case roleSuffix:
		s.backups(v.argument, u)
	default: // text, and what use has judged already
	}
}
