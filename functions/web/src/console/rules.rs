//! The watchdog's rules.

use strum::IntoEnumIterator;
use tocsin_core::alarm::{AlarmKind, AlarmRule};
use tocsin_core::delivery::Reason;
use tocsin_core::text::choice;
use tocsin_core::{Code, Error, Result};
use tocsin_engine::NamedRule;

use super::form::{Field, Form, blank_first, partner_choices};
use super::lists::Names;
use super::recipients::{picked, picker};
use super::table::{Cell, Table};
use super::visit::link;
use super::{Page, Visit, steps, words};

pub async fn list(v: &Visit) -> Result<Page> {
    let (rules, names) = (v.engine().alarm_rules(&v.caller).await?, Names::load(v).await?);
    let (alarms, untold) = v.engine().alarm_summary(&v.caller).await?;
    let row = |NamedRule { name, rule, .. }| {
        let state = match rule.disabled {
            true => Cell::badge(v.t("Off", "已停用"), "calm"),
            false if alarms.iter().any(|alarm| alarm.rule == name) => {
                Cell::badge(v.t("Alarm", "告警中"), "bad")
            }
            false => Cell::badge(v.t("Watching", "监控中"), "good"),
        };
        let told = if untold.iter().any(|other| other.name == name) {
            Cell::badge(v.t("Nobody", "无人"), "bad")
        } else {
            rule.notify.len().to_string().into()
        };
        let partner = rule.partner.as_deref().map_or(v.t("All", "全部"), |code| names.of(code));
        vec![
            Cell::link(&name, link("rule", "name", &name)),
            rule.kind.subject(v.language).into(),
            partner.into(),
            told,
            state,
        ]
    };
    let heads = [
        v.t("Name", "名称"),
        v.t("Watches for", "监控内容"),
        v.t("Partner", "对接方"),
        v.t("Recipients told", "通知人数"),
        v.t("State", "状态"),
    ];
    let table = Table::new(
        v,
        &heads,
        rules.into_iter().map(row),
        v.t("There are no rules, so no alarm will go out.", "没有任何规则，不会发出告警。"),
    );
    let lead = v.t(
        "An alarm is sent once, repeated while it lasts, and followed by an all-clear.",
        "告警发出后，持续期间按间隔重复提醒，恢复后发送解除通知。",
    );
    Ok(Page::new(v.t("Alarm rules", "告警规则"), lead).with(table.add("rule", v.t("Add a rule", "添加规则"))))
}

pub async fn edit(v: &Visit) -> Result<Page> {
    v.caller.require_overseer()?;
    let name = v.query.get("name");
    let stored = match name {
        Some(name) => v.engine().alarm_rule(&v.caller, name).await?.rule,
        None => AlarmRule::new(AlarmKind::Silence),
    };
    let error = match v.button() {
        Some(button) => match act(v, button, name, stored.kind).await {
            Ok(page) => return Ok(page),
            Err(error) => Some(error),
        },
        None => None,
    };
    // A stored rule keeps its kind, so its form shows only what that kind uses.
    let uses = |kinds: &[AlarmKind]| name.is_none() || kinds.contains(&stored.kind);
    let mut fields = Vec::new();
    if name.is_none() {
        let kinds =
            AlarmKind::iter().map(|kind| (kind.to_string(), kind.subject(v.language).to_owned())).collect();
        fields.push(
            Field::text("name", v.t("Name", "名称"), None)
                .hint(v.t("Letters and digits.", "字母和数字。"))
                .required(),
        );
        fields.push(Field::select("kind", v.t("Watches for", "监控内容"), kinds, stored.kind.to_string()));
    }
    fields.extend(picker(v, "notify", v.t("Who is told", "通知谁"), stored.notify.clone(), None).await?);
    let languages = vec![("en".into(), "English".into()), ("zh".into(), "中文".into())];
    let language = if stored.notify.is_empty() { v.language } else { stored.language };
    fields.extend([
        Field::select("language", v.t("Language of the alarm", "告警语言"), languages, language.to_string()),
        Field::select(
            "partner",
            v.t("Partner", "对接方"),
            partner_choices(v, v.t("All", "全部")).await?,
            stored.partner.clone(),
        ),
        Field::text(
            "above",
            v.t("When the count is above", "数量超过多少时告警"),
            stored.above.map(|above| above.to_string()),
        )
        .hint(v.t("If empty: 20 for a backlog, otherwise 0.", "不填时积压为20，其余为0。")),
        Field::text("repeat", v.t("Repeat every", "重复提醒间隔"), stored.repeat.clone())
            .hint(v.t("Such as 30m. 1h, if empty.", "如30m，默认为1h。")),
    ]);
    if uses(&[AlarmKind::Silence, AlarmKind::Failures]) {
        fields.push(Field::text("window", v.t("Length of time", "时长"), stored.window.clone()).hint(v.t(
            "How long a silence may last, or how far back failures count, such as 2h.",
            "允许无来件的时长，或统计失败的时间范围，如2h。",
        )));
    }
    if uses(&[AlarmKind::Silence]) {
        fields.push(Field::text("hours", v.t("Working hours", "工作时间"), stored.hours.clone()).hint(v.t(
            "For silence, such as Mon-Fri 08:30-17:30. Always, if empty.",
            "用于无来件监控，如 Mon-Fri 08:30-17:30，不填为全天。",
        )));
        fields.push(Field::text("time_zone", v.t("Time zone", "时区"), stored.time_zone.clone()).hint(
            v.t("Such as Asia/Shanghai. The console's, if empty.", "如 Asia/Shanghai，不填则与控制台一致。"),
        ));
    }
    if uses(&[AlarmKind::Failures]) {
        let reasons = Reason::iter().map(|reason| (reason.to_string(), words::reason(v, reason).to_owned()));
        let reasons = blank_first(v.t("Any", "全部"), reasons);
        fields.push(Field::select(
            "reason",
            v.t("Only failures with this cause", "只统计此原因的失败"),
            reasons,
            stored.reason.clone(),
        ));
        fields.push(Field::text(
            "keyword",
            v.t("Only failures that mention", "只统计含此关键字的失败"),
            stored.keyword.clone(),
        ));
    }
    fields.extend(steps::fields(v, stored.channel.clone(), &stored.escalation).await?);
    fields.push(Field::switch("disabled", v.t("Turn this rule off", "停用此规则"), stored.disabled));
    let form = Form::new(v, fields).save().button_if(
        name.is_some(),
        "test",
        v.t("Save and send a test", "保存并发送测试"),
    );
    let form = form
        .removal(name.is_some(), v.t("Nobody will be told of this any more.", "删除后将不再就此发出告警。"));
    let title = name.map_or(v.t("New rule", "添加规则").into(), |name| {
        format!("{} ({name})", stored.kind.subject(v.language))
    });
    Ok(Page::new(title, "").refused(v, error.as_ref()).with(form))
}

async fn act(v: &Visit, button: &str, stored_name: Option<&str>, stored_kind: AlarmKind) -> Result<Page> {
    let (engine, name) = (v.engine(), stored_name.map_or(v.field("name"), str::to_owned));
    if button == "remove" {
        return engine.delete_alarm_rule(&v.caller, &name).await.map(|()| Page::after("rules", "removed"));
    } else if stored_name.is_none() && engine.alarm_rule(&v.caller, &name).await.is_ok() {
        return Err(Error::new(Code::Conflict, "there is already a rule with this name").at("name"));
    }
    let rule = AlarmRule {
        kind: v.form.parse("kind", |kind| choice("kind", kind))?.unwrap_or(stored_kind),
        notify: picked(v, "notify"),
        channel: v.optional_field("channel"),
        escalation: steps::read(v),
        partner: v.optional_field("partner"),
        disabled: v.form.get("disabled").is_some(),
        language: v.form.parse("language", |language| choice("language", language))?.unwrap_or_default(),
        above: v.whole_field("above")?,
        repeat: v.optional_field("repeat"),
        window: v.optional_field("window"),
        hours: v.optional_field("hours"),
        time_zone: v.optional_field("time_zone"),
        reason: v.optional_field("reason"),
        keyword: v.optional_field("keyword"),
    };
    engine.put_alarm_rule(&v.caller, &name, rule).await?;
    if button != "test" {
        return Ok(Page::after("rules", "saved"));
    }
    Ok(Page::after(
        &link("deliveries", "message", &engine.test_alarm_rule(&v.caller, &name).await?.to_string()),
        "tested",
    ))
}
