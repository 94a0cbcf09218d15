package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// ReadPaths reads files, directories and Stdin, in order. In a directory and
// those below it, it reads every .yaml, .yml and .json file that is not hidden,
// and returns as skipped those that hold other data.
func ReadPaths(paths []string, stdin io.Reader) (all []Object, skipped []string, _ error) {
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			objects, err := readFile(file, stdin)
			if _, otherData := errors.AsType[notManifestError](err); otherData && file != path {
				skipped = append(skipped, file)
			} else if err != nil {
				return nil, nil, err
			}
			all = append(all, objects...)
		}
	}
	return all, skipped, nil
}

func filesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // opening it reports the error
	}
	var files []string
	root := path + string(filepath.Separator) // so that a link to a directory is followed
	err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func readFile(path string, stdin io.Reader) ([]Object, error) {
	if path == Stdin {
		return Read("<stdin>", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}
