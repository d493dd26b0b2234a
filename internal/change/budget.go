package change

import (
	"toolgate/config"
	"toolgate/internal/budget"
	"toolgate/internal/call"
	"toolgate/internal/records"
	"toolgate/rules"
)

// Balances reads what has been spent of each budget that a verdict would charge,
// for rules.Facts. It reads none for a denial, which no balance can change, so
// that denied calls do not queue up at a busy budget.
func (tx *Tx) Balances(verdict rules.Verdict) (balances []*budget.Account) {
	if verdict.Risk == config.Deny {
		return nil
	}
	for _, charge := range verdict.Charges {
		balances = append(balances, tx.account(tx.Digests.AccountID(charge.Budget.Name, charge.Bucket)))
	}
	return balances
}

// SetCharges notes what a call costs its budgets from now. Moving it to Sending or Allowed takes that from them.
func (tx *Tx) SetCharges(rec *call.Call, charges []rules.Charge) {
	rec.Charges = nil
	for _, charge := range charges {
		rec.Charges = append(rec.Charges, call.Charge{
			Account: tx.Digests.AccountID(charge.Budget.Name, charge.Bucket),
			Amount:  budget.Cost(charge.Amount),
			Until:   budget.Until(charge.Budget.Window, tx.Now),
		})
	}
}

func (tx *Tx) account(id string) *budget.Account {
	if account := records.Accounts.Get(tx.Tx, id); account != nil {
		return account
	}
	return &budget.Account{}
}

// chargeOrRefund takes a call's charges from its budgets, or gives them back,
// as its new state says.
func (tx *Tx) chargeOrRefund(rec *call.Call) {
	for _, charge := range rec.Charges {
		account := tx.account(charge.Account)
		if rec.Charged() {
			account.Charge(charge.Amount, charge.Until, tx.Now)
		} else {
			account.Refund(charge.Amount, charge.Until, tx.Now)
		}
		if len(account.Slots) > 0 {
			records.Accounts.Put(tx.Tx, charge.Account, account)
		} else {
			records.Accounts.Delete(tx.Tx, charge.Account)
		}
	}
}
