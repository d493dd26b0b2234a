package main

import (
	"context"
	"errors"
	"os"
	"runtime"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/demo"
	"toolgate/internal/server"
	"toolgate/internal/shop"
	"toolgate/testdata"
)

func init() { register(demoCommand) }

const freeLoopbackPort = "127.0.0.1:0"

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch an agent work through the gateway in a sample shop", Args: cobra.NoArgs,
		Long: `Run a sample shop, the gateway and a scripted agent in one process, on free
loopback ports and a temporary data folder. You approve one call in the browser.

To try other rules, save the output of --print-config, change it, and name it with -c.`,
	}
	auto := cmd.Flags().Bool("auto", false, "approve through the API and exit, with 1 if a count is wrong")
	printConfig := cmd.Flags().Bool("print-config", false, "print the demo's config, and exit")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *printConfig {
			printf(cmd, "%s", testdata.DemoConfig)
			return nil
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		switch err := runDemo(ctx, cmd, *auto); {
		case errors.Is(err, demo.ErrUnexpected):
			return exitError{code: exitFindings, cause: err}
		case ctx.Err() != nil && !*auto:
			return nil // Ctrl-C is how it ends.
		default:
			return err
		}
	}
	cmd.AddCommand(shopCommand())
	return cmd
}

func runDemo(ctx context.Context, cmd *cobra.Command, auto bool) error {
	sample := shop.New()
	shopURL, closeShop, err := serveShop(sample, freeLoopbackPort)
	if err != nil {
		return err
	}
	defer closeShop()
	settings, err := demoSettings(cmd, shopURL)
	if err != nil {
		return exitError{code: exitUsage, cause: err}
	}
	dataDir, err := os.MkdirTemp("", "toolgate-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dataDir)
	settings.Config.MoveData(dataDir)

	log := newLogger(zerolog.WarnLevel)
	s, err := openStore(ctx, settings.Config, log)
	if err != nil {
		return err
	}
	defer s.Close()
	srv, err := server.Start(ctx, settings, s, log)
	if err != nil {
		return err
	}
	defer shutDown(srv)

	story, err := demo.New(demo.Options{
		Out: cmd.OutOrStdout(), Shop: sample, Auto: auto,
		GatewayURL: srv.URL(), AdminURL: srv.AdminURL(), SignInLink: srv.SignInLink(),
		// Older Windows consoles print escape sequences as they are.
		Terminal: isatty.IsTerminal(os.Stdout.Fd()) && runtime.GOOS != "windows" && os.Getenv("NO_COLOR") == "",
	})
	if err != nil {
		return err
	}
	if err := story.Run(ctx); err != nil || auto {
		return err
	}
	story.Invite()
	<-ctx.Done()
	return nil
}

// demoSettings reads the embedded config, or the one named with -c. It never
// reads a gateway.yaml that merely lies in the folder.
func demoSettings(cmd *cobra.Command, shopURL string) (settings server.Settings, err error) {
	given := map[string]string{"SHOP_URL": shopURL, "BOT_TOKEN": demo.AgentToken}
	opts := config.Options{LookupEnv: func(name string) (string, bool) {
		value, ok := given[name]
		return value, ok
	}}
	if cmd.Flag("config").Changed {
		settings, err = loadSettings(cmd, opts)
	} else {
		settings, err = server.Compile(config.Parse("demo.yaml", testdata.DemoConfig, opts))
	}
	if err != nil {
		return settings, err
	}
	cfg := settings.Config
	// The script charges money, so it must reach neither a real service nor a real store.
	if up := cfg.Upstreams["shop"]; len(cfg.Upstreams) != 1 || up == nil || up.URL.Text != shopURL || cfg.StoreKind() != config.SQLiteStore || len(cfg.Reviewers) > 0 {
		return settings, errors.New(`a config for the demo has one upstream, shop, at "${SHOP_URL}", and no redis, postgres or reviewers; start from "gateway demo --print-config"`)
	}
	cfg.Listen, cfg.Admin.Listen, cfg.Admin.URL = freeLoopbackPort, freeLoopbackPort, config.URL{}
	return settings, nil
}
