"""KakaoTalk's CSV from a Mac, and the fixed wording that all its exports share."""

import re
from dataclasses import replace

from .columns import ColumnNames
from .table import Table

KAKAOTALK_PLACEHOLDER = re.compile(
    r"사진(?: \d+장)?|동영상|\(?이모티콘\)?|음성메시지|삭제된 메시지입니다\.|메시지가 삭제되었습니다\."
    r"|(?:보이스톡|페이스톡) (?:해요|취소|부재중|응답없음|[\d:]+)|(?:파일|File): .{1,200}\.\w{2,5}"
    r"|Photo|\d+ photos|Video|Emoticons?|Voice Note|This message (?:has been|was) deleted\.|[\da-f]{64}\.\w{3,4}"
    r"|写真|動画|スタンプ"
)
KAKAOTALK_NOTICE = re.compile(
    r".{1,200}님(?:이 (?:들어왔|나갔)|을 (?:초대했|초대하였|내보냈))습니다\.|(?:채팅방 )?관리자가 메시지를 가렸습니다\."
    r"|메시지가 삭제되었습니다\.|.{1,80} (?:joined|left) this chatroom\.|.{1,80} has been removed from this chatroom\."
)


def kakaotalk_table(table: Table, names: ColumnNames) -> Table | None:
    """Anyone might name three columns so, which is why it also takes Korean to be recognised."""
    if table.header != ["Date", "User", "Message"]:
        return None
    texts = [text.strip() for text in table.texts(2)]
    if not any(re.search("[가-힣]", text) for text in texts):
        return None
    fixed = {row for row, t in enumerate(texts) if KAKAOTALK_PLACEHOLDER.fullmatch(t) or KAKAOTALK_NOTICE.fullmatch(t)}
    return replace(table, form="KakaoTalk", unspoken=fixed, verbatim=True, exported=True)
