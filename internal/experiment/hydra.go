package experiment

var (
	// hydraWord is text that Hydra takes without quotes. It types a number or a bool there, as it would for Weights & Biases.
	hydraWord = pattern(`^[\w./:+@%-]+$`)
	// hydraList is a list of words, which sweep files write as text in order to give Hydra a list.
	hydraList = pattern(`^\[ *([\w./+-]+( *, *[\w./+-]+)*)? *\]$`)

	// A backslash escapes only where a run of them ends in what it guards.
	beforeInterpolation = pattern(`(\\*)(\$\{)`)
	beforeQuote         = pattern(`(\\*)(')`)
	trailingBackslashes = pattern(`\\+$`)
	hydraKeySpecial     = pattern(`[\\()\[\]{}:=, \t]`)
)

// hydra spells v in the grammar of Hydra's overrides, so that text arrives as it is.
func (v value) hydra() string {
	if v.kind == kindString && (hydraWord().MatchString(v.text) || hydraList().MatchString(v.text)) {
		return v.text
	}
	return v.hydraItem()
}

func (v value) hydraItem() string {
	switch v.kind {
	case kindString:
		text := beforeInterpolation().ReplaceAllString(v.text, `$1$1\$2`)
		text = beforeQuote().ReplaceAllString(text, `$1$1\$2`)
		return "'" + trailingBackslashes().ReplaceAllString(text, "$0$0") + "'"
	case kindNull:
		return "null"
	case kindList, kindMap:
		return v.join(value.hydraItem, func(key value) string { return hydraKeySpecial().ReplaceAllString(key.text, `\$0`) }, ",", ":")
	case kindInt:
		return v.canonical().text // Hydra takes 010 for text
	default:
		return v.text
	}
}
