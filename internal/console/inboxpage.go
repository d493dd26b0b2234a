package console

import (
	"cmp"
	"context"
	"slices"
	"time"

	"toolgate/approvals"
	"toolgate/compensate"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
)

// InboxFilter selects from the inbox. An empty field selects all.
type InboxFilter struct {
	Need Need
	Risk config.Level
	// Group is a Group's Key.
	Group  string
	Search string
	// Long is the Key of a group to show at the length that it has by itself, so that a page which showed it so loses no row.
	Long string
}

// Group is similar calls, the calls of an outage, or the stuck sagas. It holds some of its Size, oldest first.
type Group struct {
	Key   string
	Need  Need
	Size  int
	Calls []*call.Call
	Sagas []*compensate.Saga
	// Outage is nil unless the group is one.
	Outage *Outage
}

// InboxPage is one page of groups, the most pressing first.
type InboxPage struct {
	Tally
	Groups []Group
	// Number counts from 1 to Pages.
	Number, Pages int
	// Matching counts what the filter selects. Unsearched counts the calls whose bodies a search had no room to read.
	Matching, Unsearched int
}

// A page shows the start of many groups, or a longer run of the only one.
const (
	groupsPerPage = 15
	rowsPerGroup  = 5
	rowsPerPage   = 50
	// An outage is shown at greater length, since a reviewer decides only the calls that they are shown.
	rowsPerOutage     = 50
	rowsPerOutagePage = 1000
)

func (item *inboxItem) inOutage() bool { return item.outage != outageID{} }

// rows is how many rows a page shows of the item's group.
func (item *inboxItem) rows(alone bool) int {
	switch {
	case item.inOutage() && alone:
		return rowsPerOutagePage
	case item.inOutage():
		return rowsPerOutage
	case alone:
		return rowsPerPage
	default:
		return rowsPerGroup
	}
}

// Page returns the page with that number, or the nearest one.
func (in *Inbox) Page(ctx context.Context, r approvals.Reviewer, filter InboxFilter, number int) (InboxPage, error) {
	if err := oneOf("kind", filter.Need, needs); err != nil {
		return InboxPage{}, err
	}
	all, err := in.current(ctx)
	if err != nil {
		return InboxPage{}, err
	}
	matching, unsearched, err := in.find(ctx, r, filter, all.items)
	if err != nil {
		return InboxPage{}, err
	}
	found, groups := InboxPage{Tally: tally(r, all), Matching: len(matching), Unsearched: unsearched}, grouped(matching)
	turn := func(items, each int) (from, to int) {
		found.Pages = max(1, (items+each-1)/each)
		found.Number = min(max(number, 1), found.Pages)
		return (found.Number - 1) * each, min(found.Number*each, items)
	}
	first, alone := 0, len(groups) == 1
	if alone {
		first, _ = turn(len(groups[0]), groups[0][0].rows(alone))
	} else {
		from, to := turn(len(groups), groupsPerPage)
		groups = groups[from:to]
	}
	for _, members := range groups {
		group, err := in.read(ctx, members, members[first:min(first+members[0].rows(alone || members[0].group == filter.Long), len(members))])
		if err != nil {
			return InboxPage{}, err
		}
		if id := members[0].outage; members[0].inOutage() {
			group.Outage = &Outage{Upstream: id.upstream, Since: time.UnixMilli(id.since), Ongoing: all.ongoing[id]}
		}
		if len(group.Calls)+len(group.Sagas) > 0 {
			found.Groups = append(found.Groups, group)
		}
	}
	return found, nil
}

// find returns the items that a filter selects, in their order.
func (in *Inbox) find(ctx context.Context, r approvals.Reviewer, f InboxFilter, all []*inboxItem) (items []*inboxItem, unsearched int, _ error) {
	items = slices.DeleteFunc(slices.Clone(all), func(item *inboxItem) bool {
		return !r.SeesEach(item.tenants) || !is(f.Need, item.need) || cmp.Or(f.Risk, item.risk) != item.risk || !is(f.Group, item.group)
	})
	words := newSearch(f.Search)
	if len(words) == 0 {
		return items, 0, nil
	}
	found := map[string]bool{}
	var doubtful []*inboxItem
	for _, item := range items {
		if found[item.id] = len(words.beyond(item.id, item.text)) == 0; !found[item.id] && item.need != NeedsRepair {
			doubtful = append(doubtful, item)
		}
	}
	calls, err := records.Calls.Read(ctx, in.db, idsOf(doubtful[:min(len(doubtful), maxBodies)])...)
	if err != nil {
		return nil, 0, err
	}
	unsearched = len(doubtful) - len(calls)
	calls = slices.DeleteFunc(calls, func(rec *call.Call) bool { return rec == nil })
	kept, sifted, err := words.sift(ctx, &bodyReader{q: in.q}, calls)
	for _, rec := range kept {
		found[string(rec.ID)] = true
	}
	return slices.DeleteFunc(items, func(item *inboxItem) bool { return !found[item.id] }), unsearched + len(calls) - sifted, err
}

func idsOf(items []*inboxItem) []string {
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.id
	}
	return ids
}

func grouped(items []*inboxItem) (groups [][]*inboxItem) {
	place := map[string]int{}
	for _, item := range items {
		i, seen := place[item.group]
		if !seen {
			i, place[item.group], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	slices.SortStableFunc(groups, func(a, b []*inboxItem) int {
		return cmp.Or(slices.Index(needs, a[0].need)-slices.Index(needs, b[0].need), cmp.Compare(b[0].outage.since, a[0].outage.since), cmp.Compare(b[0].risk, a[0].risk))
	})
	return groups
}

// read fetches the members that are shown, less those that have just moved on.
func (in *Inbox) read(ctx context.Context, members, shown []*inboxItem) (_ Group, err error) {
	group := Group{Key: members[0].group, Need: members[0].need, Size: len(members)}
	ids := idsOf(shown)
	if group.Need == NeedsRepair {
		group.Sagas, err = records.Sagas.Read(ctx, in.db, ids...)
		group.Sagas = slices.DeleteFunc(group.Sagas, func(s *compensate.Saga) bool { return s == nil || s.State != compensate.NeedsAttention })
	} else {
		group.Calls, err = records.Calls.Read(ctx, in.db, ids...)
		group.Calls = slices.DeleteFunc(group.Calls, func(rec *call.Call) bool { return rec == nil || rec.State != call.State(group.Need) })
	}
	return group, err
}
