package mcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/upstream"
)

// exitGrace is how long a server gets to exit, after its input ends and again after SIGTERM.
const exitGrace = time.Second

// maxAnswering bounds the answers that wait for a server which asks and does not read.
const maxAnswering = 256

// ErrExited is the cause of a request to a stdio server that has gone.
var ErrExited = errors.New("the server exited; `serve --log-level debug` shows what it prints")

// process is one run of a stdio server.
type process struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	// turn is held while a message is written.
	turn chan struct{}
	// silent is closed when the process's output has ended, and reaped when the
	// process has exited.
	silent, reaped chan struct{}
	stop           func()
	// timeout is the upstream's, as of the start.
	timeout time.Duration
	// answering has a value for each of the server's requests that the gateway is answering.
	answering chan struct{}
	silence
}

// startProcess hands each of the server's messages to receive, in order.
func startProcess(up *config.Upstream, log zerolog.Logger, receive func(*process, JSON)) (*process, error) {
	cmd := exec.Command(up.Command[0], up.Command[1:]...)
	cmd.Dir, cmd.SysProcAttr, cmd.Env = filepath.Dir(up.Pos.File), ownGroup(), []string{}
	for _, name := range []string{"PATH", "HOME"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range up.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Value())
	}
	stdout, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = writer, stderrLog{log}, exitGrace
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting the server: %w", err)
	}
	p := &process{
		cmd: cmd, stdin: stdin, timeout: up.Timeout, turn: make(chan struct{}, 1), answering: make(chan struct{}, maxAnswering),
		silent: make(chan struct{}), reaped: make(chan struct{}),
	}
	p.stop = sync.OnceFunc(p.shutDown)
	go func() {
		if err := cmd.Wait(); err != nil {
			log.Warn().Err(err).Msg("the MCP server exited")
		}
		writer.Close()
		close(p.reaped)
	}()
	go func() {
		defer p.stop()
		defer close(p.silent)
		defer stdout.Close()
		for lines := bufio.NewReader(stdout); ; {
			line, err := readLine(lines)
			for _, message := range oneLine(line).messages() {
				if message.isObject() { // some servers also log here
					receive(p, message)
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return p, nil
}

func (p *process) alive() bool {
	select {
	case <-p.silent:
	case <-p.reaped:
	default:
		return true
	}
	return false
}

// answer runs respond beside the reading of the server's output, unless too many are running.
func (p *process) answer(respond func()) {
	select {
	case p.answering <- struct{}{}:
		go func() {
			defer func() { <-p.answering }()
			respond()
		}()
	default:
	}
}

// write sends one message. The error wraps upstream.ErrNotSent if no byte of it left.
// A process that does not take the whole message in time is stopped.
func (p *process) write(ctx context.Context, message JSON, startBy time.Time) error {
	patience := p.timeout
	if !startBy.IsZero() {
		patience = time.Until(startBy)
	}
	select {
	case p.turn <- struct{}{}:
	case <-time.After(patience):
		return notSent(errors.New("the server is not reading its input"))
	case <-ctx.Done():
		return notSent(ctx.Err())
	}
	if late := !startBy.IsZero() && !time.Now().Before(startBy); late || ctx.Err() != nil {
		<-p.turn
		return notSent(context.DeadlineExceeded)
	}
	written := make(chan error, 1)
	go func() { // a pipe blocks while the server is not reading, and half a message cannot be taken back
		defer func() { <-p.turn }()
		defer time.AfterFunc(p.timeout+lateLimit, p.stop).Stop()
		n, err := io.WriteString(p.stdin, string(message)+"\n")
		if err != nil && n == 0 {
			err = notSent(ErrExited)
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *process) shutDown() {
	p.stdin.Close()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-p.reaped:
			return
		case <-time.After(exitGrace):
			signalGroup(p.cmd.Process, signal)
		}
	}
	select {
	case <-p.reaped:
	case <-time.After(2 * exitGrace):
	}
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", upstream.ErrNotSent, cause) }

// stderrLog keeps a server's diagnostics at the debug level, since they may quote secrets.
type stderrLog struct{ log zerolog.Logger }

func (l stderrLog) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		l.log.Debug().Str("stderr", display.Visible(strings.TrimRight(line, "\r\n"))).Msg("the MCP server printed")
	}
	return len(p), nil
}
