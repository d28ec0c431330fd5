package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// checkUnreachable returns an error if any of the private paths, which are absolute, can
// be read, changed or redirected from inside directory.
func checkUnreachable(directory string, private []string) error {
	files := map[string]fs.FileInfo{}
	check := func(path string) error {
		if err := checkOutside(path, directory); err != nil {
			return err
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files[path] = info
		}
		return nil
	}
	for _, path := range private {
		if err := check(path); err != nil {
			return err
		}
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			continue
		}
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, _ fs.DirEntry, err error) error {
			if err != nil {
				return fmt.Errorf("cannot tell what %s holds: %w", path, err)
			}
			return check(path + string(filepath.Separator) + filepath.FromSlash(name))
		})
		if err != nil {
			return err
		}
	}
	return checkNoHardLinks(directory, files)
}

func checkOutside(path, directory string) error {
	switch inside, err := traversesDirectory(path, directory); {
	case err != nil:
		return fmt.Errorf("cannot tell where %s lies: %w", path, err)
	case inside:
		return fmt.Errorf("%s must lie outside the agent's directory %s", path, directory)
	}
	return nil
}

// checkNoHardLinks returns an error if any of files has another name in directory.
func checkNoHardLinks(directory string, files map[string]fs.FileInfo) error {
	return filepath.WalkDir(directory, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		for path, file := range files {
			if os.SameFile(info, file) {
				return fmt.Errorf("%s must lie outside the agent's directory, but %s is a hard link to it", path, name)
			}
		}
		return nil
	})
}

// traversesDirectory reports whether following an absolute path, which need not exist,
// ever steps into directory. Where it ends is not enough: a link inside directory that leads out
// again can be pointed elsewhere. Directories are compared by identity, since a name
// may differ in case or by a mount.
func traversesDirectory(path, directory string) (bool, error) {
	directoryInfo, err := os.Stat(directory)
	if err != nil {
		return false, err
	}
	const maxLinkCount = 64
	at, rest := splitPath(path, "")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return false, err
		case os.SameFile(info, directoryInfo) && (len(rest) == 0 || rest[0] != ".."):
			return true, nil
		case info.Mode()&fs.ModeSymlink != 0:
			if links++; links > maxLinkCount {
				return false, errors.New("too many links")
			}
			target, err := os.Readlink(next)
			if err != nil {
				return false, err
			}
			var steps []string
			next, steps = splitPath(target, at)
			rest = append(steps, rest...)
		}
		at = next
	}
	return false, nil
}

// splitPath returns where a path starts, which is from if it is relative, and its steps.
func splitPath(path, from string) (start string, steps []string) {
	if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
		from, path = volume+string(filepath.Separator), path[len(volume):]
	}
	// The first step is the start itself, which may be the directory.
	return from, append([]string{"."}, strings.FieldsFunc(filepath.ToSlash(path), func(r rune) bool { return r == '/' })...)
}
