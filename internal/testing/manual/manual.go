// Package manual reads the project's Markdown, so that tests can check its links and run its commands.
package manual

import (
	"os"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	lt "jobledger/internal/testing/ledgertest"
)

// A Page is what the tests need of one file.
type Page struct {
	// Anchors are those that GitHub gives the headings.
	Anchors, Links []string
	Blocks         []Block
}

// A Block is fenced code. Words follow its language, and Section is its heading of the second level.
type Block struct {
	Language, Section, Text string
	Words                   []string
	Line                    int
}

// Read panics if it cannot read the file.
func Read(path string) (p Page) {
	source := lt.Must(os.ReadFile(path))
	doc := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	section := ""
	lt.Check(ast.Walk(doc, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			title := string(n.Lines().Value(source))
			p.Anchors = append(p.Anchors, anchor(title))
			if n.Level == 2 {
				section = title
			}
		case *ast.Link:
			p.Links = append(p.Links, string(n.Destination))
		case *ast.Image:
			p.Links = append(p.Links, string(n.Destination))
		case *ast.FencedCodeBlock:
			if n.Info != nil {
				words, line := strings.Fields(string(n.Info.Value(source))), 1+strings.Count(string(source[:n.Info.Segment.Start]), "\n")
				p.Blocks = append(p.Blocks, Block{Language: words[0], Words: words[1:], Section: section, Line: line, Text: string(n.Lines().Value(source))})
			}
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func anchor(title string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ' || r == '-':
			return '-'
		case r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}
