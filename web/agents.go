package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/pause"
	"toolgate/internal/refusal"
	agent "toolgate/internal/request"
)

const (
	agentsPath    = "/agents"
	agentsPerPage = 20
	// lately is the time over which the page counts each agent's calls.
	lately = 20 * time.Minute
	// A card lists this many calls among others, and this many by itself.
	callsInList, callsAlone = 3, 10
	// agentsRefresh is how often an open page is redrawn, since nothing is woken by a call that passes.
	agentsRefresh = 10 * time.Second
)

// agentsView is what templates/agents.html shows.
type agentsView struct {
	Cards   []agentCard
	Pager   pager
	Filters filters
	// Undos says what has become of the cards' calls.
	Undos map[call.ID]compensate.UndoState
	// Values tells apart those that have no summary.
	Values map[call.ID][]console.Value
	// Alone is the one agent that was asked for. Otherwise Known counts the agents, and Search narrows them.
	Alone, Search string
	Known         int
	// Partial and TooMany are as in console.Activities.
	Partial, TooMany bool
	MayAct           bool
	// Choices are the lists of the form for any other pause, and Form what was in it when it was refused.
	Choices     []pauseChoice
	Form        url.Values
	MayPauseAll bool
}

type agentCard struct {
	agent.Caller
	console.Activity
	// Waiting counts its calls that are held, approved or unknown.
	Waiting []waitingCalls
	Budgets []console.Spending
	// Grants counts its live ones.
	Grants int
	// Pauses are those that can stop any of its calls. Stopped says that one stops them all.
	Pauses  pauseList
	Stopped bool
	// Key is for the ids of its buttons.
	Key string
}

type waitingCalls struct {
	State console.Need
	Count int
}

// pauseChoice is one part of a pause's scope.
type pauseChoice struct {
	Name, Label string
	Options     []string
}

func agentLink(name string) string { return linkTo(agentsPath, nil, "agent", name) }

// agentsVersion changes with the pauses, and with the clock.
func agentsVersion(pauses []pause.Current) string {
	return pausesVersion(pauses) + "." + strconv.FormatInt(time.Now().Truncate(agentsRefresh).Unix(), 36)
}

func (c *Console) agentsPage(r request) (page, error) {
	cfg, pauses := c.config(), c.pauses(r)
	names := pause.NamesFor(cfg, r.reviewer)
	v := agentsView{
		Alone: strings.TrimSpace(r.query.Get("agent")), Search: strings.TrimSpace(r.query.Get("q")), Known: len(names.Callers), Form: r.form,
		MayAct: r.reviewer.MayAct() == nil, MayPauseAll: r.reviewer.MaySeeAll() == nil, Choices: pauseChoices(names),
	}
	v.Filters = newFilters(agentsPath, r.query, filter{Name: "q", Label: "Search", Kind: searchFilter, Example: "Agent or tenant"})
	keep := callsInList
	if v.Alone != "" {
		keep = callsAlone
	}
	activities, err := c.Queries.Activities(r.Context(), r.reviewer, time.Now().Add(-lately), keep)
	if err != nil {
		return page{}, err
	}
	v.Partial, v.TooMany = activities.Partial, activities.TooMany
	query := url.Values{"agent": {v.Alone}, "q": {v.Search}, "page": {r.query.Get("page")}}
	here := linkTo(agentsPath, query)
	callers, err := v.choose(names, activities, query, r.query["order"])
	if err != nil {
		return page{}, err
	}
	waiting, err := c.inbox.CallsByAgent(r.Context(), r.reviewer)
	if err != nil {
		return page{}, err
	}
	budgets, err := c.Queries.Budgets(r.Context(), r.reviewer, callers)
	if err != nil {
		return page{}, err
	}
	grants, err := c.Queries.LiveGrants(r.Context(), r.reviewer)
	if err != nil {
		return page{}, err
	}
	granted := map[string]int{}
	for _, g := range grants {
		granted[g.Caller.Name()]++
	}
	var latest []*call.Call
	for i, caller := range callers {
		card := agentCard{Caller: caller, Activity: activities.ByAgent[caller.Name()], Budgets: budgets[i], Grants: granted[caller.Name()], Key: digest(caller.Name())}
		for _, need := range []console.Need{console.NeedsApproval, console.NeedsSending, console.NeedsOutcome} {
			if n := waiting[need][caller.Name()]; n > 0 {
				card.Waiting = append(card.Waiting, waitingCalls{need, n})
			}
		}
		reaching := slices.DeleteFunc(slices.Clone(pauses), func(p pause.Current) bool { return !p.CanStop(caller) })
		card.Pauses = listPauses(r.reviewer, reaching, pausesInBar, card.Key, here)
		card.Stopped = slices.ContainsFunc(reaching, func(p pause.Current) bool { return p.Scope.Everywhere() })
		v.Cards, latest = append(v.Cards, card), append(latest, card.Latest...)
		query.Add("order", caller.Name())
	}
	if v.Undos, err = c.Queries.UndosOf(r.Context(), latest); err != nil {
		return page{}, err
	}
	if v.Values, err = c.Queries.Telling(r.Context(), latest); err != nil {
		return page{}, err
	}
	return page{
		Template: "agents", Title: "Agents", Section: agentsPath, Data: v,
		Self: linkTo(agentsPath, query), Watch: "agents", Version: agentsVersion(pauses),
	}, nil
}

// choose returns the callers of this page, the busiest first. A page that redraws itself gives the
// order that it has, and keeps it, so that no other agent's Stop comes under the reviewer's hand.
func (v *agentsView) choose(names pause.Names, activities console.Activities, query url.Values, order []string) ([]agent.Caller, error) {
	callers := names.Callers
	named := func(name string) int {
		return slices.IndexFunc(callers, func(c agent.Caller) bool { return c.Name() == name })
	}
	if v.Alone != "" {
		if unknown := names.Check(pause.Scope{Agent: v.Alone}); unknown != nil {
			return nil, refusal.New(refusal.NotFound, "%s", unknown.Detail)
		}
		return callers[named(v.Alone):][:1], nil
	}
	callers = slices.DeleteFunc(callers, func(c agent.Caller) bool {
		return !strings.Contains(strings.ToLower(c.Name()+" "+c.Tenant), strings.ToLower(v.Search))
	})
	slices.SortStableFunc(callers, func(a, b agent.Caller) int {
		return activities.ByAgent[b.Name()].Made - activities.ByAgent[a.Name()].Made
	})
	var shown []agent.Caller
	if shown, v.Pager = turnTo(callers, agentsPerPage, agentsPath, query); len(order) == 0 {
		return shown, nil
	}
	var kept []agent.Caller
	for _, name := range order[:min(len(order), agentsPerPage)] {
		if i := named(name); i >= 0 {
			kept = append(kept, callers[i])
		}
	}
	return kept, nil
}

func pauseChoices(names pause.Names) []pauseChoice {
	return slices.DeleteFunc([]pauseChoice{
		{"agent", "Agent", names.Agents}, {"tenant", "Tenant", names.Tenants}, {"upstream", "Upstream", names.Upstreams}, {"tool", "Tool", names.Tools},
	}, func(choice pauseChoice) bool { return len(choice.Options) == 0 })
}
