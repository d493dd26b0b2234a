package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolgate/compensate"
	"toolgate/config"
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
	Cards []agentCard
	pager
	// Undos says what has become of the cards' calls.
	Undos map[call.ID]compensate.UndoState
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
	Held    int
	Budgets []console.Spending
	// Pauses are those that can stop any of its calls. Stopped says that one stops them all.
	Pauses  pauseList
	Stopped bool
	// Key is for the ids of its buttons.
	Key string
}

// pauseChoice is one part of a pause's scope.
type pauseChoice struct {
	Name, Label string
	Options     []string
}

func agentLink(name string) string { return linkTo(agentsPath, nil, "agent", name) }

// agentsVersion changes with the pauses, and with the clock.
func agentsVersion(pauses []pause.Pause) string {
	return pausesVersion(pauses) + "." + strconv.FormatInt(time.Now().Truncate(agentsRefresh).Unix(), 36)
}

func (c *Console) agentsPage(r request) (page, error) {
	cfg, pauses := c.config(), c.pauses(r)
	callers := pause.Callers(cfg, r.reviewer)
	v := agentsView{
		Alone: strings.TrimSpace(r.query.Get("agent")), Search: strings.TrimSpace(r.query.Get("q")), Known: len(callers), Form: r.form,
		MayAct: r.reviewer.MayAct() == nil, MayPauseAll: r.reviewer.MaySeeAll() == nil, Choices: pauseChoices(cfg, callers),
	}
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
	if callers, err = v.choose(callers, activities, query, r.query["order"]); err != nil {
		return page{}, err
	}
	held, err := c.inbox.HeldByAgent(r.Context(), r.reviewer)
	if err != nil {
		return page{}, err
	}
	budgets, err := c.Queries.Budgets(r.Context(), r.reviewer, callers)
	if err != nil {
		return page{}, err
	}
	var latest []*call.Call
	for i, caller := range callers {
		card := agentCard{Caller: caller, Activity: activities.ByAgent[caller.Name()], Held: held[caller.Name()], Budgets: budgets[i], Key: digest(caller.Name())}
		reaching := slices.DeleteFunc(slices.Clone(pauses), func(p pause.Pause) bool { return !p.Scope.Reaches(caller) })
		card.Pauses = listPauses(r.reviewer, reaching, pausesInBar, card.Key, here)
		card.Stopped = slices.ContainsFunc(reaching, func(p pause.Pause) bool { return p.Scope.Everywhere() })
		v.Cards, latest = append(v.Cards, card), append(latest, card.Latest...)
		query.Add("order", caller.Name())
	}
	if v.Undos, err = c.Queries.UndosOf(r.Context(), latest); err != nil {
		return page{}, err
	}
	return page{
		Template: "agents", Title: "Agents", Section: agentsPath, Data: v,
		Self: linkTo(agentsPath, query), Watch: "agents", Version: agentsVersion(pauses),
	}, nil
}

// choose returns the callers of this page, the busiest first. A page that redraws itself gives the
// order that it has, and keeps it, so that no other agent's Stop comes under the reviewer's hand.
func (v *agentsView) choose(callers []agent.Caller, activities console.Activities, query url.Values, order []string) ([]agent.Caller, error) {
	named := func(name string) int {
		return slices.IndexFunc(callers, func(c agent.Caller) bool { return c.Name() == name })
	}
	if v.Alone != "" {
		if i := named(v.Alone); i >= 0 {
			return callers[i : i+1], nil
		}
		return nil, refusal.New(refusal.NotFound, "There is no agent %.100q%s", v.Alone, cmp.Or(config.Suggest(v.Alone, namesOf(callers)), "."))
	}
	callers = slices.DeleteFunc(callers, func(c agent.Caller) bool {
		return !strings.Contains(strings.ToLower(c.Name()+" "+c.Tenant), strings.ToLower(v.Search))
	})
	slices.SortStableFunc(callers, func(a, b agent.Caller) int {
		return activities.ByAgent[b.Name()].Made - activities.ByAgent[a.Name()].Made
	})
	var shown []agent.Caller
	if shown, v.pager = turnTo(callers, agentsPerPage, agentsPath, query); len(order) == 0 {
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

func namesOf(callers []agent.Caller) (names []string) {
	for _, caller := range callers {
		names = append(names, caller.Name())
	}
	return names
}

// pauseChoices offers the callers, their tenants, and the upstreams and tools that any of them may use.
func pauseChoices(cfg *config.Config, callers []agent.Caller) []pauseChoice {
	agents, tenants := map[string]bool{}, map[string]bool{}
	for _, caller := range callers {
		agents[caller.Name()], tenants[caller.Tenant] = true, true
	}
	delete(tenants, "")
	isOpen := func(to []string) bool {
		return to == nil || slices.ContainsFunc(to, func(name string) bool { return agents[name] })
	}
	upstreams := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Upstreams)), func(name string) bool { return !isOpen(cfg.Upstreams[name].Agents) })
	tools := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Tools)), func(name string) bool {
		return !isOpen(cfg.Tools[name].Agents) || !slices.Contains(upstreams, cfg.Tools[name].Upstream)
	})
	return slices.DeleteFunc([]pauseChoice{
		{"agent", "Agent", namesOf(callers)}, {"tenant", "Tenant", slices.Sorted(maps.Keys(tenants))}, {"upstream", "Upstream", upstreams}, {"tool", "Tool", tools},
	}, func(choice pauseChoice) bool { return len(choice.Options) == 0 })
}
