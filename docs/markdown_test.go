// Package docs_test checks the manual. Its other files hold the code that the
// manual shows.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// files returns the repository's files with the extension, by path.
func files(t *testing.T, extension string) map[string]string {
	all := map[string]string{}
	require.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		data, err := os.ReadFile(path)
		all[path] = string(data)
		return err
	}))
	require.NotEmpty(t, all)
	return all
}

func blocks(markdown, language string) (all []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(markdown, -1) {
		all = append(all, match[1])
	}
	return all
}

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

// A line of "// ..." stands for any lines left out.
func TestGoCodeIsFromAFileThatCompiles(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, words(source))
	}
	for path, markdown := range files(t, ".md") {
		for _, block := range blocks(markdown, "go") {
			assert.True(t, slices.ContainsFunc(sources, func(source string) (found bool) {
				for part := range strings.SplitSeq(block, "// ...\n") {
					if _, source, found = strings.Cut(source, words(part)); !found {
						break
					}
				}
				return found
			}), "%s has code that is in no Go file:\n%s", path, block)
		}
	}
}

func TestReadmeQuotesTheDemo(t *testing.T) {
	output := files(t, ".go")["../examples/demo/main_test.go"]
	for line := range strings.Lines(blocks(files(t, ".md")["../README.md"], "text")[0]) {
		assert.Contains(t, output, line)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for path, markdown := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(regexp.MustCompile("(?s)```.*?```").ReplaceAllString(markdown, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "in %s", path)
			if link[2] != "" {
				assert.Regexp(t, `(?im)^#+ `+strings.ReplaceAll(link[2], "-", `\W+`)+`$`, pages[target], "%s links to a heading that %s lacks", path, target)
			}
		}
	}
}

func TestEveryReasonIsInTheTroubleshootingPage(t *testing.T) {
	page := files(t, ".md")["../docs/troubleshooting.md"]
	reason := regexp.MustCompile(`(?:Reason\(|[rR]eason\w* +(?::?=) |Reason: )"([A-Z][A-Za-z]+)"`)
	found := 0
	for path, source := range files(t, ".go") {
		if !regexp.MustCompile(`^\.\./(progress|reconciler|storage|retry|kstatus|internal/(commit|verdict))/[a-z]+\.go$`).MatchString(path) {
			continue
		}
		for _, match := range reason.FindAllStringSubmatch(source, -1) {
			found++
			assert.Contains(t, page, "`"+match[1]+"`", "%s sets the reason %s", path, match[1])
		}
	}
	assert.Greater(t, found, 20)
}
