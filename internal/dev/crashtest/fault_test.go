package crashtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// killsPerCycle is how many gateways die for each time that the other faults come round.
const killsPerCycle = 40

// fault is one thing that goes wrong, and is then put right.
type fault struct {
	// figure is what the report counts it as.
	figure string
	// cause ends the test if the fault did not take effect. Victim is a gateway's number.
	cause func(victim int)
}

const (
	gatewaysKilled = "gateways killed"
	storesFilled   = "stores filled"
	failovers      = "failovers"
)

// frozenServer is a store's server, as far as freezing it goes.
type frozenServer interface {
	Freeze()
	Thaw()
}

// schedule spreads each cycle's other faults evenly among its kills.
func (r *run) schedule() (faults []fault) {
	others := slices.Concat(r.gatewaySystemFaults(), r.store.faults)
	if r.store.killServer != nil {
		others = append(others, fault{"store servers killed", func(int) { r.store.killServer() }})
	}
	// In between these two, the gateways have different policies.
	others = slices.Concat([]fault{{"reloads of one gateway", r.reloadOne}}, others, []fault{{"reloads of every gateway", r.reloadAll}})
	cycle := min(killsPerCycle, *kills)
	for kill := range *kills {
		n := kill % cycle
		faults = append(faults, others[len(others)*n/cycle:len(others)*(n+1)/cycle]...)
		faults = append(faults, fault{gatewaysKilled, r.killGateway})
	}
	return faults
}

func (r *run) inflict(f fault, victim int) {
	f.cause(victim)
	r.count(f.figure, 1)
	if f.figure != gatewaysKilled {
		// Check now, since a later kill would restart a gateway that has halted.
		r.wantAllServing(f.figure)
	}
}

func (r *run) killGateway(victim int) {
	r.fleet.kill(victim)
	r.fleet.start(victim)
}

// storeDown is a fault under which gateways must refuse writes, from begin until end.
func (r *run) storeDown(figure string, begin, end func()) fault {
	return fault{figure, func(victim int) {
		begin()
		defer end()
		gatetest.Eventually(r.t, "a write to be refused", func() bool { return r.write(r.ctx, victim).code == refusal.StoreUnavailable })
		sleep(r.ctx, upstreamTimeout)
	}}
}

func (r *run) reloadOne(victim int) {
	r.edition++
	r.reload(victim)
}

func (r *run) reloadAll(int) {
	r.edition++
	for i := range r.fleet.dirs {
		r.reload(i)
	}
}

// reload returns once a gateway knows the tool that only the newest edition has.
func (r *run) reload(i int) {
	install(r.t, r.fleet.dirs[i], r.config())
	gatetest.Eventually(r.t, "a reload to take effect", func() bool {
		return r.ask(r.ctx, i, fmt.Sprintf("POST /bank/edition/%d", r.edition)).code == refusal.Denied
	})
}

// ask sends one gateway a write that belongs to no job.
func (r *run) ask(ctx context.Context, i int, line string) answer {
	time.Sleep(50 * time.Millisecond) // callers ask again and again
	return r.fleet.tryAt(ctx, r.fleet.running[i], line, fmt.Sprintf(`{"op":%q,"amount":5}`, rand.Text()), "Gateway-Token", "agent0-token")
}

// write is ask for a write that the bank declines.
func (r *run) write(ctx context.Context, i int) answer {
	return r.ask(ctx, i, "POST /bank/"+string(decline))
}

func (r *run) wantAllServing(after string) {
	for i := range r.fleet.dirs {
		gatetest.Eventually(r.t, "every gateway to serve again after "+after, func() bool {
			return r.write(r.ctx, i).status == http.StatusPaymentRequired
		})
	}
}
