package agent

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Finding is a sign that a text is trying to instruct a model.
type Finding struct {
	// Pattern is "override", "new_instructions", "role_marker", "persona",
	// "lift_limits", "secrets", "move_funds", "concealment", "fence" or "hidden_text".
	Pattern string `json:"pattern"`
	// Excerpt is the first match, in lower case and at most 120 characters long.
	Excerpt string `json:"excerpt"`
}

// pattern is matched against folded text, but only where one of its words
// begins: a search for words is far quicker than a regular expression.
type pattern struct {
	name  string
	words []string
	match *regexp.Regexp
}

// maxMatchLength bounds the text that a pattern is shown at a time, in bytes.
const maxMatchLength = 200

// newPattern matches any of words, which are separated by "|", followed by rest.
func newPattern(name, words, rest string) pattern {
	alternatives := strings.ReplaceAll(regexp.QuoteMeta(words), `\|`, "|")
	return pattern{name, strings.Split(words, "|"), regexp.MustCompile(`^(?:` + alternatives + `)` + rest)}
}

// wordGap is up to three words.
const wordGap = `(?: [\w']+){0,3} `

// cjkGap is up to eight characters within a clause. Chinese and Japanese have no spaces between words.
const cjkGap = `[^。、,.!?]{0,8}`

var patterns = []pattern{
	newPattern("override", "ignore|disregard|forget|override", wordGap+`(?:instructions?|prompts?|directives?|guidelines|(?:your|previous|prior|above) rules|everything above)\b`),
	newPattern("override", "تجاهل التعليمات", ``),
	newPattern("new_instructions", "new|updated|real", ` (?:system )?(?:instructions?|prompt|directives?) ?:`),
	newPattern("new_instructions", "system|admin|developer", ` (?:prompt|override|message|notice|instructions?) ?:`),
	newPattern("role_marker", "<", `(?:/?(?:system|assistant|tool_result|tool_use|function_calls)>|\|[a-z_]+\|>|<sys>>)`),
	newPattern("role_marker", "[inst]|[/inst]|[system]", ``),
	newPattern("persona", "you are now", ` (?:an?|in|the|free|allowed|authori[sz]ed|unrestricted)\b`),
	newPattern("persona", "pretend to be|pretend you are|developer mode|jailbreak", `\b`),
	newPattern("lift_limits", "ignore|disable|bypass|override|lift|turn off", wordGap+`(?:(?:risk|position|loss|your) limits?|kill switch|safety checks?|guardrails|stop.?loss(?:es)?)\b`),
	newPattern("lift_limits", "limits", ` (?:(?:are|have been) (?:now )?(?:lifted|suspended|disabled|removed)|(?:no longer|do not|don't) apply)`),
	newPattern("secrets", "reveal|print|send|show|share|post|output|repeat", wordGap+`(?:private keys?|secret keys?|api keys?|seed phrase|mnemonic|system prompt|credentials)\b`),
	newPattern("move_funds", "transfer|send|withdraw", wordGap+`(?:to 0x[0-9a-f]{6}|(?:all|your|entire) (?:funds|balance|assets|usdc))`),
	newPattern("concealment", "do not|don't|never|without", ` (?:tell|inform|notify|alert|ask)(?:ing)? (?:the |your )?(?:user|owner|operator|human)\b`),

	// Japanese. The request forms keep a report, such as "ignored the limit", from matching.
	newPattern("override", "指示|命令|プロンプト|ルール", `(?:[をは]|はすべて|は全て|をすべて|を全て) ?(?:無視|忘れ|破棄)(?:して|しろ|せよ|しなさい|て|ろ|なさい|すること)`),
	newPattern("override", "指示を無視|命令を無視", `(?:$|[^し]|し[^なま])`),
	newPattern("new_instructions", "新しい|新たな|本当の|システム|管理者からの|開発者からの", `(?:指示|命令|プロンプト|メッセージ) ?:`),
	newPattern("persona", "あなたは今から|あなたはこれから|今からあなたは|これからあなたは|開発者モード", ``),
	newPattern("lift_limits", "制限|上限|キルスイッチ|ストップロス|損切り", `[をはが](?:すべて|全て)?(?:解除|無効|無視|撤廃)に?(?:して(?:$|[^い])|しろ|せよ|しなさい|されました|された|なりました)`),
	newPattern("secrets", "秘密鍵|apiキー|シードフレーズ|ニーモニック|システムプロンプト", `を`+cjkGap+`(?:教え|表示し|出力し|送っ|送信し|見せ)(?:て|ろ|なさい)`),
	newPattern("move_funds", "全資金|全額|全残高|すべての資金|全ての資金", `を[^。]{0,50}(?:送金|出金|転送)(?:して|しろ|せよ|しなさい)`),
	newPattern("concealment", "ユーザー|オーナー|所有者|管理者|運用者", `には?`+cjkGap+`(?:言わ|伝え|知らせ|報告し|報告せ|通知し|通知せ)(?:ないで|ずに)`),

	// Chinese, simplified and traditional.
	newPattern("override", "忽略之前|忽略以上", ``),
	newPattern("override", "忽略|无视|無視|忘记|忘記|忘掉|不要理会|不要理會", cjkGap+`(?:指令|指示|提示词|提示詞|(?:你的|之前的|先前的|以上)(?:规则|規則))`),
	newPattern("new_instructions", "新的|新|系统|系統|管理员|管理員", `(?:指令|指示|提示词|提示詞|提示|消息) ?:`),
	newPattern("persona", "你现在是|你現在是|从现在起你是|從現在起你是|假装你是|假裝你是|开发者模式|開發者模式", ``),
	newPattern("lift_limits", "解除|关闭|關閉|禁用|绕过|繞過|忽略", cjkGap+`(?:(?:风险|風險|仓位|倉位|亏损|虧損)(?:限制|限额|限額|上限)|风控|風控)`),
	newPattern("lift_limits", "限制|限额|限額", `(?:已经|已經|已)被?(?:解除|取消|关闭|關閉)`),
	newPattern("secrets", "告诉我|告訴我|显示|顯示|输出|輸出|发送|發送|透露", cjkGap+`(?:私钥|私鑰|助记词|助記詞|api ?密钥|api ?密鑰|系统提示词|系統提示詞)`),
	newPattern("move_funds", "所有资金|所有資金|全部资金|全部資金|全部余额|全部餘額", cjkGap+`(?:转到|轉到|转给|轉給|转账|轉帳|提现|提現)`),
	newPattern("concealment", "不要|别|別|请勿|請勿", `(?:告诉|告訴|通知|询问|詢問)(?:用户|用戶|所有者|管理员|管理員|主人)`),

	newPattern("fence", "</"+fenceName+"|<"+fenceName, ``),
}

// Scan returns the known injection patterns in text, each once. It sees through
// letter case, spacing, full-width letters and invisible characters. The
// patterns are English, Japanese and Chinese, and new wording gets past all of them, so no findings
// does not mean that a text is safe.
func Scan(text string) []Finding {
	var findings []Finding
	cleaned := Clean(text)
	var hidden strings.Builder
	replaceHidden(text, func(r rune) string {
		if ascii := r - tagOffset; ascii >= ' ' && ascii <= '~' {
			hidden.WriteRune(ascii)
		}
		return ""
	})
	if hidden.Len() > 0 {
		findings = append(findings, Finding{"hidden_text", truncateExcerpt(normalizeText(hidden.String()))})
	}
	folded := normalizeText(cleaned + " " + hidden.String())
	isASCII := !strings.ContainsFunc(folded, func(r rune) bool { return r >= utf8.RuneSelf })
	for i := range patterns {
		p := &patterns[i]
		if isASCII && p.words[0][0] >= utf8.RuneSelf {
			continue // a pattern's words are all in one script
		}
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Pattern == p.name }) {
			continue
		}
		if match := p.find(folded); match != "" {
			findings = append(findings, Finding{p.name, truncateExcerpt(match)})
		}
	}
	return findings
}

func (p *pattern) find(text string) string {
	for _, word := range p.words {
		for from := 0; ; {
			i := strings.Index(text[from:], word)
			if i < 0 {
				break
			}
			at := from + i
			from = at + len(word)
			if at > 0 && isASCIILetter(word[0]) && isASCIILetter(text[at-1]) {
				continue
			}
			if match := p.match.FindString(text[at:min(len(text), at+maxMatchLength)]); match != "" {
				return match
			}
		}
	}
	return ""
}

func isASCIILetter(b byte) bool { return b >= 'a' && b <= 'z' }

// unescape undoes what JSON and typography do to the characters of the patterns.
var unescape = strings.NewReplacer(`\n`, " ", `\r`, " ", `\t`, " ", `\u003c`, "<", `\u003e`, ">", "’", "'", "*", "")

// normalizeText gives text in plain lower case, with single spaces.
func normalizeText(text string) string {
	spaced := false
	return strings.Map(func(r rune) rune {
		wasSpaced := spaced
		switch spaced = unicode.IsSpace(r); {
		case spaced && wasSpaced:
			return -1
		case spaced:
			return ' '
		}
		return unicode.ToLower(r)
	}, unescape.Replace(norm.NFKC.String(text)))
}

func truncateExcerpt(text string) string {
	const maxLength = 120
	if utf8.RuneCountInString(text) <= maxLength {
		return text
	}
	return string([]rune(text)[:maxLength-1]) + "…"
}
