package crashtest

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"toolgate/internal/records"
)

// freeze is long enough for other gateways to give up a frozen one's sends for lost.
const freeze = upstreamTimeout + records.SenderGrace + 2*time.Second

// The system faults are those that need Linux's signals and limits.
func (r *run) gatewaySystemFaults() []fault { return []fault{{"gateways frozen", r.freezeGateway}} }

func (r *run) serverSystemFaults(primary func() frozenServer) []fault {
	return []fault{r.storeDown("store servers frozen", func() { primary().Freeze() }, func() { primary().Thaw() })}
}

// sqliteSystemFaults fills the disk, by letting no file of the one gateway take another byte.
func (r *run) sqliteSystemFaults() []fault {
	var usual unix.Rlimit
	must(r.t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
	limitFiles := func(bytes uint64) {
		must(r.t, unix.Prlimit(r.fleet.running[0].cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: usual.Max}, nil))
	}
	return []fault{r.storeDown(storesFilled, func() { limitFiles(1) }, func() { limitFiles(usual.Cur) })}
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
