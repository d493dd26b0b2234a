package crashtest

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
)

// freeze is long enough for other gateways to give up a frozen one's sends for lost.
const freeze = upstreamTimeout + records.SenderGrace + 2*time.Second

// systemFaults are those that need Linux's signals and limits.
func (r *run) systemFaults() []fault {
	frozen := fault{"gateways frozen", r.freezeGateway}
	if r.redis == nil {
		return []fault{frozen, {"stores filled", r.fillDisk}}
	}
	return []fault{frozen, {"stores filled", r.fillRedis}, {"Redis servers frozen", r.freezeRedis}}
}

func (r *run) freezeGateway(victim int) {
	p := r.fleet.running[victim]
	p.signal(unix.SIGSTOP)
	defer p.signal(unix.SIGCONT)
	ctx, cancel := context.WithTimeout(r.ctx, freeze)
	defer cancel()
	if a := r.write(ctx, victim); ctx.Err() == nil {
		r.t.Fatalf("a frozen gateway answered %d", a.status)
	}
}

func (r *run) freezeRedis(victim int) {
	r.redis.Primary.Freeze()
	defer r.redis.Primary.Thaw()
	r.wantStoreDown(victim)
}

func (r *run) fillRedis(victim int) {
	must(r.t, r.redis.Primary.Do("CONFIG", "SET", "maxmemory", 1).Err())
	r.wantStoreDown(victim)
	must(r.t, r.redis.Primary.Do("CONFIG", "SET", "maxmemory", 0).Err())
}

// fillDisk lets no file of the running gateway take another byte.
func (r *run) fillDisk(victim int) {
	pid := r.fleet.running[victim].cmd.Process.Pid
	var usual unix.Rlimit
	must(r.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &usual))
	must(r.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: usual.Max}, nil))
	r.wantStoreDown(victim)
	must(r.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
}

// wantStoreDown waits until a gateway refuses writes, and leaves it so for a while.
func (r *run) wantStoreDown(i int) {
	gatetest.Eventually(r.t, "a write to be refused", func() bool { return r.write(r.ctx, i).code == refusal.StoreUnavailable })
	sleep(r.ctx, upstreamTimeout)
}
