package notify

import (
	"fmt"
	"strings"
	"unicode"

	"jobledger/internal/result"
)

// slackBody has one text, which Slack reads as mrkdwn and Mattermost as Markdown. Only its last line is a link.
func slackBody(m message) any {
	d := m.Data
	label := map[string]string{causeResolved: "Resolved: "}[m.Type]
	lines := []string{label + inert(d.Summary)}
	for line := range strings.Lines(d.Message) {
		lines = append(lines, "> "+inert(strings.TrimSpace(line)))
	}
	if d.Name != "" && d.Name != d.State {
		lines = append(lines, "Name: "+inert(result.Truncate(d.Name)))
	}
	if named := first(d.Minions, 10); d.Count > len(named) {
		lines = append(lines, fmt.Sprintf("Minions: %s and %d more", inert(strings.Join(named, ", ")), d.Count-len(named)))
	} else if d.Count > 1 {
		lines = append(lines, "Minions: "+inert(strings.Join(named, ", ")))
	}
	if len(d.Users) > 0 {
		lines = append(lines, "Run by: "+inert(strings.Join(first(d.Users, 10), ", ")))
	}
	if d.Link != "" {
		lines = append(lines, "<"+strings.NewReplacer("&", "&amp;", "|", "%7C").Replace(d.Link)+"|Open in the ledger>")
	}
	return map[string]any{"text": strings.Join(lines, "\n"), "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false}
}

// inert returns a text that reads the same, and can be no mention and no link. Slack and Mattermost share no
// escape for those, so a zero-width space follows each sign that they act on: that of a mention, a channel,
// a Markdown link or code, and a colon or a dot within a word, which makes a scheme or a host name.
func inert(text string) string {
	text = strings.Map(func(c rune) rune {
		if unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return c
	}, text)
	var b strings.Builder
	for i, c := range text {
		b.WriteRune(c)
		rest := text[i+len(string(c)):]
		if strings.ContainsRune("@#~]`", c) || (c == ':' || c == '.') && rest != "" && rest[0] != ' ' {
			b.WriteRune('\u200b')
		}
	}
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(b.String())
}
