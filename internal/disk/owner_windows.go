package disk

import "os"

// keepOwner does nothing, as a new file takes its folder's permissions.
func keepOwner(*os.File, os.FileInfo) error { return nil }
