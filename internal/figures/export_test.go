package figures

// Extend and Check are the two kinds of work, for tests to run when they choose.
var Extend, Check = extend, check

const MaxUnsummed = maxUnsummed
