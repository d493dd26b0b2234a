package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolgate/internal/wire"
)

func init() { register(grantsCommand) }

func grantsCommand() *cobra.Command {
	flags := &adminFlags{}
	cmd := group("grants", "List and revoke grants on a running gateway", grantsListCommand(flags), grantsRevokeCommand(flags))
	cmd.Long = `List and revoke grants on a running gateway. "gateway calls approve --grant" gives one.`
	flags.add(cmd)
	return cmd
}

func grantsListCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the grants that have time and calls left, newest first", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		found, err := admin.Grants(cmd.Context())
		switch {
		case err != nil:
			return adminError(err)
		case *asJSON:
			return printJSON(cmd, found)
		case len(found.Items) == 0:
			printLine(cmd, "No grant is live.")
		}
		for i, g := range found.Items {
			if i > 0 {
				printLine(cmd, "")
			}
			printGrant(cmd, g)
		}
		return nil
	}
	return cmd
}

// printGrant takes several lines, since a grant's sentence is too long for a table.
func printGrant(cmd *cobra.Command, g wire.Grant) {
	printLine(cmd, "%s  used %d of %d, until %s", g.ID, g.Used, g.Calls, g.ExpiresAt.Format(time.RFC3339))
	if g.Lapsed != "" {
		printLine(cmd, "  COVERS NOTHING NOW. %s", g.Lapsed)
	}
	printLine(cmd, "  %s", g.Covers)
	if g.Session != "" {
		printLine(cmd, "  Its session, as the agent named it: %s", g.Session)
	}
	printLine(cmd, "  Given by %s at %s, with the call %s (%s, on %s).",
		strings.Join(g.Givers, " and "), g.CreatedAt.Format(time.RFC3339), g.Call, cmp.Or(g.Tool, "no tool"), g.Upstream)
}

func grantsRevokeCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke ID", Short: "End a grant", Args: cobra.ExactArgs(1),
		Long: `End a grant. Once this has answered, no replica admits a call under it, or starts to
send a hold that it had released. "gateway grants list" has their ids.`,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := strings.TrimSpace(args[0])
		if id == "" {
			return usageError("the grant's id is empty")
		}
		admin, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		revoked, err := admin.RevokeGrant(cmd.Context(), id)
		if err != nil {
			return adminError(err)
		}
		if *asJSON {
			return printJSON(cmd, revoked)
		}
		printLine(cmd, "Revoked the grant %s. It had admitted %d of its %s.", revoked.ID, revoked.Used, count(revoked.Calls, "call"))
		if revoked.Used > 0 {
			printLine(cmd, "Those that had not been sent will not be. To see them all: gateway calls list --grant %s", revoked.ID)
		}
		return nil
	}
	return cmd
}
