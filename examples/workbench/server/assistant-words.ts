/** What the assistant says. The Chinese and Vietnamese were translated by a model. */

const en = {
  facts: { dates: 'Dates', emails: 'Emails' },
  help: 'I follow a few rules, and I am no model. Say “title”, “list the facts” or “fill in”.',
  title: (title: string) => `I propose the title “${title}”.`,
  noTitle: 'I found no new title.',
  list: 'I propose to make the list of dates and emails match the text.',
  listIsRight: 'The list of dates and emails matches the text.',
  noFacts: 'I found nothing to list.',
  scope: 'I fill in only a missing title, email addresses, and dates written as 2027-01-15.',
  unchanged: 'Nothing changes until you approve.',
}

const zh: typeof en = {
  facts: { dates: '日期', emails: '邮箱' },
  help: '我只按几条规则工作，并非模型。请说“标题”、“列出信息”或“填写”。',
  title: (title) => `我建议使用标题“${title}”。`,
  noTitle: '我没有找到新的标题。',
  list: '我建议更新日期和邮箱的列表，使其与正文一致。',
  listIsRight: '日期和邮箱的列表与正文一致。',
  noFacts: '我没有找到可列出的内容。',
  scope: '我只填写缺少的标题、邮箱地址，以及写成 2027-01-15 这种格式的日期。',
  unchanged: '在你批准之前，不会有任何改动。',
}

const vi: typeof en = {
  facts: { dates: 'Ngày', emails: 'Email' },
  help: 'Tôi chỉ làm theo vài quy tắc, không phải mô hình. Hãy nói “tiêu đề”, “liệt kê” hoặc “điền”.',
  title: (title) => `Tôi đề xuất tiêu đề “${title}”.`,
  noTitle: 'Tôi không tìm thấy tiêu đề mới.',
  list: 'Tôi đề xuất cập nhật danh sách ngày và email cho khớp với nội dung.',
  listIsRight: 'Danh sách ngày và email đã khớp với nội dung.',
  noFacts: 'Tôi không tìm thấy gì để liệt kê.',
  scope: 'Tôi chỉ điền tiêu đề còn thiếu, địa chỉ email và ngày viết theo dạng 2027-01-15.',
  unchanged: 'Không có gì thay đổi cho đến khi bạn chấp thuận.',
}

export const WORDS = { en, zh, vi }
