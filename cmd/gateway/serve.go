package main

import (
	"context"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/server"
)

func init() { register(serveCommand) }

const (
	// drainMargin is added to the longest upstream timeout to bound the draining.
	drainMargin = 4 * time.Second
	// exitMargin is how long after that the process may still run: to finish
	// answers, seal the last entries and close the store.
	exitMargin = 2800 * time.Millisecond
	// tracingMargin is added for the last export of traces.
	tracingMargin = 5 * time.Second
)

type serveFlags struct {
	upstream, listen, adminListen, dataDir, logLevel string
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway", Args: cobra.NoArgs,
		Long: `Run the gateway. It reloads its config on SIGHUP and when the file changes,
and drains on SIGTERM.

With --upstream it needs no file: GET and HEAD pass, and every other request is
held until you approve it at the printed link.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, flags) },
	}
	cmd.Flags().StringVar(&flags.upstream, "upstream", "", "guard this `URL`, with no config file")
	cmd.Flags().StringVar(&flags.listen, "listen", "", "the agents' `address`, in place of the config's")
	cmd.Flags().StringVar(&flags.adminListen, "admin-listen", "", "the admin `address`, in place of the config's")
	cmd.Flags().StringVar(&flags.dataDir, "data-dir", "", "the data `folder`, in place of the config's")
	cmd.Flags().StringVar(&flags.logLevel, "log-level", "info", "info logs each call; debug logs more, and warn or error less")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions(logLevels, cobra.ShellCompDirectiveNoFileComp)))
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	return cmd
}

func (f serveFlags) settings(cmd *cobra.Command) (settings server.Settings, err error) {
	switch {
	case f.upstream == "":
		settings, err = loadSettings(cmd, config.Options{})
	case cmd.Flag("config").Changed:
		err = usageError("give --upstream or --config, not both")
	default:
		if settings, err = server.Compile(config.ForUpstream(f.upstream)); err != nil {
			err = exitError{code: exitUsage, cause: err}
		}
	}
	if err != nil {
		return settings, err
	}
	cfg := settings.Config
	if f.listen != "" {
		if cfg.Listen = f.listen; cfg.ExposedWithoutAgents(f.listen) {
			return settings, usageError("--listen %s is beyond loopback, which needs a config with `agents:` or `anonymous: true`", f.listen)
		}
	}
	if f.adminListen != "" {
		cfg.Admin.Move(f.adminListen)
	}
	if f.dataDir != "" {
		cfg.MoveData(f.dataDir)
	}
	return settings, nil
}

func serve(cmd *cobra.Command, flags serveFlags) error {
	level, err := zerolog.ParseLevel(flags.logLevel)
	if err != nil || !slices.Contains(logLevels, level.String()) {
		return usageError("--log-level is debug, info, warn or error")
	}
	load := func() (server.Settings, error) { return flags.settings(cmd) }
	file := watchFile(configPath(cmd))
	settings, err := load()
	if err != nil {
		return err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	log := newLogger(level)
	s, err := openStore(ctx, settings.Config, log)
	if err != nil {
		return err
	}
	defer s.Close()
	context.AfterFunc(s.Closed(), stop) // a copy has taken the store, while this gateway was frozen or starting
	srv, err := server.Start(ctx, settings, s, log)
	if err != nil {
		return err
	}
	tuneRuntime(cmd.Context(), srv.Config)
	announce(cmd, srv, settings.Config)
	if flags.upstream != "" {
		printf(cmd, "With no config, GET and HEAD pass, and every other request is held for approval.\n")
		<-ctx.Done()
	} else {
		reloadUntilDone(ctx, srv, file, hangups, load)
	}
	stop() // a second signal ends the process at once
	log.Info().Msg("draining")
	defer exitWhenOverdue(srv.Config(), log).Stop()
	shutDown(srv)
	s.Close()
	return context.Cause(s.Closed())
}

// exitWhenOverdue bounds a shutdown even if a write to a stalled disk never
// returns. That is as safe as a kill.
func exitWhenOverdue(cfg *config.Config, log zerolog.Logger) *time.Timer {
	limit := drainTime(cfg) + exitMargin
	if cfg.Tracing != nil {
		limit += tracingMargin
	}
	return time.AfterFunc(limit, func() {
		// The log may be on the same disk, so the exit does not wait for it.
		time.AfterFunc(100*time.Millisecond, func() { os.Exit(1) })
		log.Error().Msg("shutting down has taken too long, as it does when the store has stalled; exiting now")
		logLines.flush()
	})
}

func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

func shutDown(srv *server.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime(srv.Config()))
	defer cancel()
	srv.Shutdown(ctx)
}

// drainTime is the longest upstream timeout, plus a margin, so that requests
// under way get their full time to finish.
func drainTime(cfg *config.Config) time.Duration {
	var longest time.Duration
	for _, up := range cfg.Upstreams {
		longest = max(longest, up.Timeout)
	}
	return longest + drainMargin
}

func announce(cmd *cobra.Command, srv *server.Server, cfg *config.Config) {
	printf(cmd, "Agents:    %s\n", srv.URL())
	for _, name := range slices.Sorted(maps.Keys(cfg.Upstreams)) {
		printf(cmd, "  %s at %s\n", name, srv.UpstreamURL(cfg.Upstreams[name]))
	}
	printf(cmd, "Reviewers: %s\n", srv.AdminURL())
	if link := srv.SignInLink(); link != "" {
		printf(cmd, "Sign in:   %s\n", link)
	}
}
