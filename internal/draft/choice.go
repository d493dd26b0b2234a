package draft

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
)

// Choice narrows a draft to the operations that have one of its tags, or lie at or
// below one of its paths. The zero Choice takes them all.
type Choice struct {
	Tags, Paths []string
}

// String is the choice as it is given on the command line.
func (c Choice) String() string {
	var flags []string
	for _, tag := range c.Tags {
		flags = append(flags, fmt.Sprintf("--tag %q", tag))
	}
	for _, path := range c.Paths {
		flags = append(flags, fmt.Sprintf("--path %q", path))
	}
	return strings.Join(flags, " ")
}

// pick keeps the order of the operations. Besides those chosen, it takes the ones
// that would not be held as they should if they were left out.
func (c Choice) pick(all []*operation) ([]*operation, error) {
	if len(c.Tags)+len(c.Paths) == 0 {
		return all, nil
	}
	var queue []*operation
	for _, tag := range c.Tags {
		tagged := filter(all, func(op *operation) bool {
			return slices.ContainsFunc(op.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
		})
		if len(tagged) == 0 {
			return nil, fmt.Errorf("no operation has the tag %q%s", tag, tagAdvice(tag, all))
		}
		queue = append(queue, tagged...)
	}
	for _, text := range c.Paths {
		// People add a star to say what a path means here anyway.
		prefix := parsePath(strings.TrimRight(text, "*"), nil)
		below := filter(all, func(op *operation) bool { return op.path.startsWith(prefix) })
		if len(below) == 0 {
			return nil, fmt.Errorf("no operation is at or below the path %q; give whole segments of one as the description has it, such as %q", text, all[0].pathText)
		}
		queue = append(queue, below...)
	}
	queue = append(queue, filter(all, (*operation).seemsToWrite)...)

	picked := map[*operation]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		op := queue[0]
		if picked[op] {
			continue
		}
		picked[op] = true
		// Without a tool of its own, POST /orders/refund would pass with POST /orders/{id}
		// on the day that someone lets that pass.
		if op.needsTool() {
			queue = append(queue, filter(all, func(other *operation) bool {
				return !picked[other] && op.overlaps(other) && other.pattern.Compare(op.pattern) <= 0
			})...)
		}
	}
	return filter(all, func(op *operation) bool { return picked[op] }), nil
}

func tagAdvice(wanted string, all []*operation) string {
	const most = 60
	var tags []string
	for _, op := range all {
		tags = append(tags, op.Tags...)
	}
	slices.Sort(tags)
	tags = slices.Compact(tags)
	switch suggestion := config.Suggest(wanted, tags); {
	case len(tags) == 0:
		return "; the description has no tags, so choose with --path"
	case suggestion != "":
		return suggestion
	default:
		return fmt.Sprintf("; the description has %d, among them %q", len(tags), tags[:min(len(tags), most)])
	}
}

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}
