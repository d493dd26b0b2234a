package guard

import "toolgate/internal/call"

func (a *attempt) readAfterWrite(*call.Call) {}
