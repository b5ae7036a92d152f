package testenv_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	longTag  = regexp.MustCompile(`(?m)^//go:build (.*[ (])?long\b`)
	longTest = regexp.MustCompile(`(?m)^func TestLong`)
)

func TestAFileNameSaysWhetherItIsInTheLongSuite(t *testing.T) {
	module := os.DirFS("..")
	must(t, fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go"):
			return nil
		}
		source, err := fs.ReadFile(module, path)
		if err != nil {
			return err
		}
		named, tagged := strings.HasSuffix(path, "_long_test.go"), longTag.Match(source)
		switch {
		case tagged && !named:
			t.Errorf("%s has the long build tag, so its name must end in _long_test.go", path)
		case named && !tagged:
			t.Errorf("%s is named for the long suite, but lacks //go:build long", path)
		case !named && longTest.Match(source):
			t.Errorf("%s has a TestLong function, which belongs in a _long_test.go file", path)
		}
		return nil
	}))
}
