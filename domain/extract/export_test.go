package extract

// ApplyRules runs all that parses text, without a database.
func ApplyRules(text, root string) {
	sentences := sentencesOf(text)
	gist(sentences, 0)
	causeIn(sentences)
	for _, s := range sentences {
		reportsWork(s)
		stanceOf(s.words).contradicts(stanceOf(sentences[0].words))
	}
	commandOf(text).isRemedy()
	relative(errorLine(text)+replacement([]string{text}), root)
}
