package figures

// Extender and Check are the two kinds of work, for tests to run when they choose.
var Extender, Check = extender, check

const MaxUnsummed = maxUnsummed
