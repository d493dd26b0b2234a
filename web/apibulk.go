package web

import (
	"toolgate/internal/review"
	"toolgate/internal/wire"
)

func (c *Console) postResolveAll(r request) ([]review.CallReport, error) {
	var d wire.BulkStatement
	if err := readJSON(r.Request, &d); err != nil {
		return nil, err
	}
	return c.Decisions.ResolveAll(r.Context(), r.reviewer, d.Calls, statementOf(d.Statement))
}

func (c *Console) postReconcileAll(r request) ([]review.CallReport, error) {
	var d wire.Selection
	if err := readJSON(r.Request, &d); err != nil {
		return nil, err
	}
	return c.Decisions.ReconcileAll(r.Context(), r.reviewer, d.Calls)
}

func describeReports(reports []review.CallReport) wire.List[wire.CallReport] {
	items := make([]wire.CallReport, len(reports))
	for i, report := range reports {
		if items[i].ID = report.ID; report.Call != nil {
			items[i].State = report.Call.State
		}
		if report.Refusal != nil {
			items[i].Error = new(wire.NewError(report.Refusal))
		}
	}
	return wire.List[wire.CallReport]{Items: items}
}
