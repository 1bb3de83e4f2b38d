package sqlite

import "golang.org/x/sys/windows"

// freeSpace returns how many bytes the user may still write to a folder's disk.
func freeSpace(dir string) (bytes uint64, known bool) {
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &bytes, nil, nil)
	}
	return bytes, err == nil
}
