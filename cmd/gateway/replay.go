package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/internal/server"
	"toolgate/internal/trial"
	"toolgate/internal/txn"
)

func init() { register(replayCommand) }

type replayReport struct {
	Judged int `json:"judged"`
	// Skipped counts the calls that were not judged: those whose requests are no
	// longer kept, and those in NotJudged.
	Skipped int `json:"skipped"`
	// NotJudged has the denied calls that were too large to keep whole, oldest first.
	NotJudged []call.ID      `json:"not_judged,omitempty"`
	Changes   []trial.Change `json:"changes"`
}

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay [NEW-CONFIG]", Short: "Judge recorded calls under another config, and list the verdicts that change", Args: cobra.MaximumNArgs(1),
		Long: `Judge recorded calls under another config, and list the verdicts that change.
The calls come from the store of the config that -c names, which also judges them
if no other is given. Nothing is sent or stored.`,
	}
	asJSON := jsonFlag(cmd)
	dataDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		current, err := loadPolicy(cmd)
		if err != nil {
			return err
		}
		candidate := current
		if len(args) == 1 {
			settings, err := server.Compile(config.Load(args[0], config.Options{AllowUnset: true}))
			if err != nil {
				return exitError{code: exitUsage, cause: err}
			}
			candidate = trial.DryRun{Config: settings.Config, Rules: settings.Rules}
		}
		recorded, err := storeConfig(cmd)
		if err != nil {
			return err
		}
		s, keys, err := inspectStore(cmd.Context(), recorded)
		if err != nil {
			return err
		}
		defer s.Close()
		var report replayReport
		replay := candidate.NewReplay()
		db := txn.New(s, keys)
		for rec, err := range records.EachCall(cmd.Context(), db, "") {
			if err != nil {
				return err
			}
			switch body, err := records.ReadBody(cmd.Context(), db, rec.ID); {
			case err != nil:
				return err
			case body == nil:
				report.Skipped++
			case body.Cut > 0, rec.State == call.Denied && body.Before != nil && body.Before.Partial:
				report.Skipped++
				report.NotJudged = append(report.NotJudged, rec.ID)
			default:
				report.Judged++
				replay.Add(rec, &body.Request, body.Before)
			}
		}
		slices.Reverse(report.NotJudged)
		report.Changes = replay.Changes()
		return conclude(cmd, *asJSON, report, len(report.Changes), func() { printReplay(cmd, report) })
	}
	return cmd
}

func printReplay(cmd *cobra.Command, report replayReport) {
	for _, change := range report.Changes {
		printLine(cmd, "%s  %s  %s: %s", change.At.UTC().Format(time.RFC3339), change.Call, change.Agent, change.Summary)
		printLine(cmd, "  was %s", describeRuling(change.Was))
		printLine(cmd, "  now %s", describeRuling(change.Now))
	}
	for _, id := range report.NotJudged {
		printLine(cmd, "%s  not judged: it was denied, and was too large to keep whole", id)
	}
	printLine(cmd, "%d of %d recorded calls would fare differently.", len(report.Changes), report.Judged)
	if report.Skipped > 0 {
		printLine(cmd, "%d more could not be judged, as their requests are no longer kept, or not whole.", report.Skipped)
	}
}
