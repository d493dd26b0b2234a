package disk

import (
	"os"

	"golang.org/x/sys/windows"
)

// Measure returns the space of the file system that holds a folder.
func Measure(folder string) (Space, error) {
	var free, size uint64
	name, err := windows.UTF16PtrFromString(folder)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, &size, nil)
	}
	if err != nil {
		return Space{}, &os.PathError{Op: "GetDiskFreeSpaceEx", Path: folder, Err: err}
	}
	return Space{Size: int64(min(size, Unlimited)), Free: int64(min(free, Unlimited)), FileLimit: Unlimited}, nil
}
