package main

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

func init() {
	register(pauseCommand)
	register(resumeCommand)
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pause", Short: "Stop an agent's calls, or a tenant's, an upstream's or a tool's",
		Long: `Stop the calls that match all of the names given, until "gateway resume".
Once this has answered, no replica starts to send such a write.`,
		Example: `  gateway pause --agent support-bot -m "refund loop"
  gateway pause --list`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("nothing was paused: say what %q is, with --agent, --tenant, --upstream or --tool", args[0])
			}
			return nil
		},
	}
	var asked wire.PauseRequest
	flags, address := cmd.Flags(), &adminFlags{}
	flags.StringVar(&asked.Agent, "agent", "", "the calls of the agent with this `name`")
	flags.StringVar(&asked.Tenant, "tenant", "", "the calls of the tenant with this `name`")
	flags.StringVar(&asked.Upstream, "upstream", "", "calls to the upstream with this `name`")
	flags.StringVar(&asked.Tool, "tool", "", "calls to the tool with this `name`")
	flags.BoolVar(&asked.All, "all", false, "all calls")
	commentFlag(cmd, &asked.Comment)
	list := flags.Bool("list", false, "list the pauses in force, and make none")
	asJSON := jsonFlag(cmd)
	address.add(cmd)
	names := []string{"agent", "tenant", "upstream", "tool"}
	cmd.MarkFlagsOneRequired(append(names, "all", "list")...)
	for _, name := range append(names, "all", "comment") {
		cmd.MarkFlagsMutuallyExclusive("list", name)
	}
	refuseRepeats(cmd, names...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmpty(cmd, names...); err != nil {
			return err
		}
		admin, err := address.connect(cmd)
		if err != nil {
			return err
		}
		if *list {
			return listPauses(cmd, admin, *asJSON)
		}
		made, err := admin.Pause(cmd.Context(), asked)
		if err != nil {
			return adminError(err)
		}
		if *asJSON {
			return printJSON(cmd, made)
		}
		printLine(cmd, "Paused %s.", made.Scope())
		printLine(cmd, "To lift it: gateway resume %s", made.ID)
		return nil
	}
	return cmd
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume ID", Short: "Lift a pause", Long: `Lift a pause. "gateway pause --list" has their ids.`, Args: cobra.ExactArgs(1)}
	asJSON, address := jsonFlag(cmd), &adminFlags{}
	address.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := strings.TrimSpace(args[0])
		if id == "" {
			return usageError("the pause's id is empty")
		}
		admin, err := address.connect(cmd)
		if err != nil {
			return err
		}
		lifted, err := admin.Resume(cmd.Context(), id)
		if err != nil {
			return adminError(err)
		}
		if *asJSON {
			return printJSON(cmd, lifted)
		}
		printLine(cmd, "Lifted the pause on %s.", lifted.Scope())
		// Another may stop the same calls.
		return listPauses(cmd, admin, false)
	}
	return cmd
}

func listPauses(cmd *cobra.Command, admin client.Admin, asJSON bool) error {
	found, err := admin.Pauses(cmd.Context())
	switch {
	case err != nil:
		return adminError(err)
	case asJSON:
		return printJSON(cmd, found)
	case len(found.Items) == 0:
		printLine(cmd, "No pause is in force.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PAUSE IN FORCE\tSTOPS\tBY\tMADE\tCOMMENT")
	for _, p := range found.Items {
		stops, by := p.Scope().String(), cmp.Or(p.Reviewer, "the budget "+p.Budget)
		if p.MatchesNothing {
			stops = "NOTHING: the config no longer has " + stops
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", p.ID, display.Visible(stops), display.Visible(by), humanize.Time(p.CreatedAt), display.Visible(p.Comment))
	}
	return table.Flush()
}
