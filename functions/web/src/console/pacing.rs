//! Rates, and the daily budgets with what has been spent of them.

use strum::IntoEnumIterator;
use tocsin_core::Result;
use tocsin_core::endpoint::Channel;
use tocsin_core::escalation::parse_channel;
use tocsin_core::pacing::{Budget, Pacing, RateRule};
use tocsin_core::text::choice;
use tocsin_engine::Spending;

use super::form::{Field, Form, blank_first};
use super::table::{Cell, Table};
use super::{Page, Visit, words};

fn paid_channels() -> impl Iterator<Item = Channel> {
    Channel::iter().filter(|channel| channel.has_provider())
}

pub async fn show(v: &Visit) -> Result<Page> {
    let stored = v.engine().pacing(&v.caller).await?;
    let error = match v.button() {
        Some(_) => match async { v.engine().put_pacing(&v.caller, &changed(v, stored.clone())?).await }.await
        {
            Ok(()) => return Ok(Page::after("pacing", "saved")),
            Err(error) => Some(error),
        },
        None => None,
    };
    let lead = v.t(
        "A delivery past a rate waits, and uses no retry. Passing a budget raises an alarm.",
        "超过速率的投递会排队等待，不占用重试次数；超过每日限额则发出告警。",
    );
    let page = Page::new(v.t("Pacing", "限速与限额"), lead).refused(v, error.as_ref());
    Ok(page
        .with(spending(v).await?)
        .with(budget_form(v, &stored.budgets))
        .with(rates(v, &stored.rates))
        .with(rate_form(v)))
}

fn changed(v: &Visit, mut pacing: Pacing) -> Result<Pacing> {
    if let Some(scope) = v.form.get("id") {
        pacing.rates.retain(|rule| rule.scope() != scope);
    } else if v.button() == Some("rate") {
        let rule = RateRule {
            channel: parse_channel(v.optional_field("channel").as_deref())?,
            destination: v.optional_field("destination"),
            each: v.form.get("each").is_some(),
            rate: v.field("rate").parse()?,
        };
        pacing.rates.retain(|old| old.scope() != rule.scope());
        pacing.rates.push(rule);
    } else {
        let stopped: Vec<Channel> =
            v.form.all("stop").iter().map(|name| choice("channel", name)).collect::<Result<_>>()?;
        pacing.budgets.clear();
        for channel in paid_channels() {
            let per_day = v.whole_field(channel.name())?;
            pacing.budgets.extend(per_day.map(|per_day| Budget {
                channel,
                per_day,
                stop: stopped.contains(&channel),
            }));
        }
    }
    Ok(pacing)
}

async fn spending(v: &Visit) -> Result<Table<'_>> {
    let mut rows = Vec::new();
    for Spending { budget, today, is_over, top_sender } in v.engine().spending(&v.caller).await? {
        let sender = match top_sender {
            Some((id, count)) => format!("{} ({count})", v.engine().owner_name(id).await?),
            None => String::new(),
        };
        let spent =
            Cell::badge(&format!("{today} / {}", budget.per_day), if is_over { "bad" } else { "good" });
        rows.push(vec![words::channel(v, budget.channel).into(), spent, sender.into()]);
    }
    let heads =
        [v.t("Channel", "通道"), v.t("Sent today", "今日已发"), v.t("Who sent the most", "发送最多者")];
    Ok(Table::new(v, &heads, rows, v.t("No channel has a budget.", "没有设置每日限额。")))
}

fn budget_form<'a>(v: &'a Visit, budgets: &[Budget]) -> Form<'a> {
    let per_day = paid_channels().map(|channel| {
        let set = budgets.iter().find(|budget| budget.channel == channel);
        Field::text(channel.name(), words::channel(v, channel), set.map(|budget| budget.per_day.to_string()))
            .third()
    });
    let stop = Field::checks(
        "stop",
        v.t("Past the budget, hold back until the next day", "超出限额后暂停至次日"),
        paid_channels().map(|channel| (channel.to_string(), words::channel(v, channel).into())).collect(),
        budgets.iter().filter(|budget| budget.stop).map(|budget| budget.channel.to_string()).collect(),
    );
    let stop = stop.hint(v.t(
        "This holds back flood alerts too. Only the watchdog's alarms pass.",
        "汛情等警报也会被暂停，只有系统告警不受限制。",
    ));
    Form::new(v, per_day.chain([stop])).heading(v.t("Deliveries a day", "每日限额")).save()
}

fn rates<'a>(v: &'a Visit, set: &[RateRule]) -> Table<'a> {
    let own = v
        .engine()
        .config
        .provider_rates
        .iter()
        .filter(|own| set.iter().all(|rule| rule.scope() != own.scope()));
    let row = |rule: &RateRule, last: Cell| {
        let rate = if rule.each {
            format!("{}{}", rule.rate, v.t(" for each address", "（每个地址）"))
        } else {
            rule.rate.to_string()
        };
        vec![
            rule.channel.map_or(v.t("Any", "全部"), |channel| words::channel(v, channel)).into(),
            rule.destination.as_deref().unwrap_or(v.t("Any", "全部")).into(),
            rate.into(),
            last,
        ]
    };
    let set_rows = set.iter().map(|rule| {
        row(rule, Cell::button(v.t("Remove", "删除"), rule.scope(), v.t("Remove it", "确认删除")))
    });
    let rows = set_rows.chain(own.map(|rule| row(rule, v.t("The provider's own", "服务商的限制").into())));
    let heads = [v.t("Channel", "通道"), v.t("Destination", "目的地"), v.t("At most", "速率上限"), ""];
    Table::new(v, &heads, rows, v.t("No rate is set.", "没有设置速率。"))
}

fn rate_form(v: &Visit) -> Form<'_> {
    let channels =
        Channel::iter().map(|channel| (channel.to_string(), words::channel(v, channel).to_owned()));
    let row = [
        Field::select("channel", v.t("Channel", "通道"), blank_first(v.t("Any", "全部"), channels), None),
        Field::text("destination", v.t("Destination", "目的地"), None)
            .hint(v.t("A partner's code, an address or a host.", "对接方代码、地址或域名。")),
        Field::text("rate", v.t("At most", "速率上限"), None)
            .hint(v.t("Such as 20/1s or 5/24h.", "如 20/1s 或 5/24h。"))
            .required(),
    ];
    let each = Field::switch("each", v.t("For each address by itself", "按每个地址分别计算"), false);
    Form::new(v, row.map(Field::third).into_iter().chain([each]))
        .heading(v.t("Set a rate", "设置速率"))
        .button("rate", v.t("Set the rate", "设置"))
}
