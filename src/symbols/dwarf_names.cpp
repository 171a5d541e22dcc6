#include "symbols/dwarf_names.hpp"

#include <dwarf.h>

#include <map>
#include <optional>

#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

std::optional<Dwarf_Die> referred_by(Dwarf_Die die, unsigned attribute_name) {
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (dwarf_formref_die(dwarf_attr(&die, attribute_name, &attribute), &target) == nullptr) return std::nullopt;
    return target;
}

/// Follows one kind of reference to its end. A damaged file may hold a cycle.
Dwarf_Die follow(Dwarf_Die die, unsigned attribute_name) {
    for (int hops = 0; hops < 8; ++hops) {
        const auto next = referred_by(die, attribute_name);
        if (!next) break;
        die = *next;
    }
    return die;
}

/// The entry that stands in the scope where the function or type was declared.
Dwarf_Die declaration_of(Dwarf_Die die) {
    return follow(follow(die, DW_AT_abstract_origin), DW_AT_specification);
}

/// The entry's enclosing scope. DWARF has no links to parents, so this descends from the unit. Entries lie in
/// pre-order, so the path leads through the last child that starts before the entry.
std::optional<Dwarf_Die> scope_of(Dwarf_Die die) {
    Dwarf_Die at;
    if (dwarf_diecu(&die, &at, nullptr, nullptr) == nullptr) return std::nullopt;
    std::optional<Dwarf_Die> scope;
    while (dwarf_child(&at, &at) == 0) {
        for (Dwarf_Die next; at.addr < die.addr && dwarf_siblingof(&at, &next) == 0 && next.addr <= die.addr;)
            at = next;
        if (at.addr >= die.addr) break;
        if (dwarf_tag(&at) != DW_TAG_lexical_block) scope = at;
    }
    return scope;
}

std::string_view linkage_name(Dwarf_Die die) {
    const std::string_view name = text_attribute(die, DW_AT_linkage_name);
    return name.empty() ? text_attribute(die, DW_AT_MIPS_linkage_name) : name;
}

std::optional<std::string> demangled_linkage_name(Dwarf_Die die) {
    if (!is_mangled(linkage_name(die))) return std::nullopt;
    std::string name = display_name(linkage_name(die));
    return is_mangled(name) ? std::nullopt : std::optional(std::move(name));
}

/// GCC's names for the built-in types, where the demangler has others.
std::string_view built_in_type(std::string_view name) {
    static const std::map<std::string_view, std::string_view> spellings = {
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"}};
    const auto found = spellings.find(name);
    return found == spellings.end() ? name : found->second;
}

/// Writes C++ names the way the demangler does, as far as DWARF tells.
class CxxNamer {
public:
    std::string function(Dwarf_Die die) {
        if (auto name = demangled_linkage_name(die)) return *name;
        Dwarf_Die declaration = declaration_of(die);
        const std::string scope = prefix(declaration);
        std::string name(text_attribute(die, DW_AT_name));
        const bool has_c_linkage = dwarf_hasattr_integrate(&die, DW_AT_external) != 0 && !is_mangled(linkage_name(die));
        if (scope.empty() && has_c_linkage) return name;
        return scope + name + parameters(declaration) + (is_const_member(declaration) ? " const" : "");
    }

private:
    /// Bounds the work on a name, since a lambda's type leads back to its function, and damage leads anywhere.
    bool exhausted() { return ++steps_ > 200; }

    std::string prefix(Dwarf_Die die) {
        auto scope = exhausted() ? std::nullopt : scope_of(die);
        if (!scope) return {};
        return (dwarf_tag(&*scope) == DW_TAG_subprogram ? function(*scope) : qualified(*scope)) + "::";
    }

    std::string qualified(Dwarf_Die die) {
        const std::string_view name = text_attribute(die, DW_AT_name);
        return prefix(declaration_of(die)) + (name.empty() ? unnamed(die) : std::string(name));
    }

    std::string unnamed(Dwarf_Die die) {
        if (dwarf_tag(&die) == DW_TAG_namespace) return "(anonymous namespace)";
        std::string name = "{unnamed type}";
        for_each_child(die, [&](Dwarf_Die& member) {
            if (!text_attribute(member, DW_AT_name).starts_with("operator()")) return;
            // DWARF lacks the number that tells the lambdas of a function apart. Their line serves as well.
            int line = 0;
            if (dwarf_decl_line(&member, &line) != 0) line = line_of_first_capture(die);
            name = "{lambda" + parameters(member) + (line > 0 ? " at line " + std::to_string(line) : "") + "}";
        });
        return name;
    }

    static int line_of_first_capture(Dwarf_Die closure) {
        int line = 0;
        if (dwarf_decl_line(&closure, &line) == 0) return line;
        for_each_child(closure, [&](Dwarf_Die& member) {
            if (line == 0) dwarf_decl_line(&member, &line);
        });
        return line;
    }

    void add_parameters(Dwarf_Die list, std::string& text) {
        for_each_child(list, [&](Dwarf_Die& child) {
            const int tag = dwarf_tag(&child);
            if (tag == DW_TAG_GNU_formal_parameter_pack && !exhausted()) return add_parameters(child, text);
            if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters) return;
            if (dwarf_hasattr_integrate(&child, DW_AT_artificial) != 0) return;
            if (!text.empty()) text += ", ";
            text += tag == DW_TAG_formal_parameter ? type_of(follow(child, DW_AT_abstract_origin), false) : "...";
        });
    }

    std::string parameters(Dwarf_Die function) {
        std::string text;
        add_parameters(function, text);
        return "(" + text + ")";
    }

    static bool is_const_member(Dwarf_Die function) {
        std::optional<Dwarf_Die> type;
        for_each_child(function, [&](Dwarf_Die& child) {
            if (!type && dwarf_tag(&child) == DW_TAG_formal_parameter && dwarf_hasattr(&child, DW_AT_artificial) != 0)
                type = referred_by(child, DW_AT_type);
        });
        if (!type || dwarf_peel_type(&*type, &*type) != 0) return false;
        type = referred_by(*type, DW_AT_type);
        return type && dwarf_tag(&*type) == DW_TAG_const_type;
    }

    /// The spelling of an entry's type. `with_qualifiers` is false for a parameter, whose outermost `const` is no part
    /// of the signature.
    std::string type_of(Dwarf_Die holder, bool with_qualifiers = true) {
        auto type = referred_by(holder, DW_AT_type);
        if (!type) return "void";
        if (exhausted()) return "?";
        switch (dwarf_tag(&*type)) {
            case DW_TAG_base_type: return std::string(built_in_type(text_attribute(*type, DW_AT_name)));
            case DW_TAG_const_type: return type_of(*type, with_qualifiers) + (with_qualifiers ? " const" : "");
            case DW_TAG_volatile_type: return type_of(*type, with_qualifiers) + (with_qualifiers ? " volatile" : "");
            case DW_TAG_restrict_type: return type_of(*type, with_qualifiers);
            case DW_TAG_typedef: return type_behind(*type, with_qualifiers);
            case DW_TAG_pointer_type: return indirect(*type, "*");
            case DW_TAG_reference_type: return indirect(*type, "&");
            case DW_TAG_rvalue_reference_type: return indirect(*type, "&&");
            case DW_TAG_array_type: return type_of(*type) + " []";
            default: return qualified(follow(*type, DW_AT_signature));
        }
    }

    /// Resolves a typedef, except for `typedef struct {...} name`, where the alias is the type's only name.
    std::string type_behind(Dwarf_Die alias, bool with_qualifiers) {
        const std::string name = type_of(alias, with_qualifiers);
        return name.ends_with("{unnamed type}") ? qualified(alias) : name;
    }

    std::string indirect(Dwarf_Die type, const std::string& sign) {
        auto target = referred_by(type, DW_AT_type);
        if (target && dwarf_peel_type(&*target, &*target) == 0 && dwarf_tag(&*target) == DW_TAG_subroutine_type)
            return type_of(*target) + " (" + sign + ")" + parameters(*target);
        return type_of(type) + sign;
    }

    int steps_ = 0;
};

std::string name_in_fortran(Dwarf_Die function) {
    if (!linkage_name(function).empty()) return display_name(linkage_name(function));
    std::string name = display_name(text_attribute(function, DW_AT_name));
    auto scope = scope_of(declaration_of(function));
    if (!scope || dwarf_tag(&*scope) != DW_TAG_module) return name;
    return std::string(text_attribute(*scope, DW_AT_name)) + "::" + name;
}

/// `-g1` and `-gline-tables-only` describe neither scopes nor parameters.
bool describes_signatures(Dwarf_Die function, Dwarf_Die unit) {
    return dwarf_hasattr_integrate(&function, DW_AT_decl_line) + dwarf_hasattr_integrate(&function, DW_AT_artificial) >
               0 &&
           text_attribute(unit, DW_AT_producer).find(" -g1") == std::string_view::npos;
}

}  // namespace

std::string_view text_attribute(Dwarf_Die die, unsigned name) {
    Dwarf_Attribute attribute;
    const char* const text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
    return text != nullptr ? text : "";
}

std::string name_of_function(Dwarf_Die function, Dwarf_Die unit) {
    if (auto name = demangled_linkage_name(function)) return *name;
    if (text_attribute(function, DW_AT_name).empty()) return display_name(linkage_name(function));

    // After link-time optimisation the declaration's unit knows the language. A unit that dwz made does not.
    Dwarf_Die declaration = declaration_of(function);
    Dwarf_Die home;
    if (dwarf_diecu(&declaration, &home, nullptr, nullptr) != nullptr && dwarf_srclang(&home) > 0) unit = home;
    switch (dwarf_srclang(&unit)) {
        case DW_LANG_Fortran77:
        case DW_LANG_Fortran90:
        case DW_LANG_Fortran95:
        case DW_LANG_Fortran03:
        case DW_LANG_Fortran08: return name_in_fortran(function);
        case DW_LANG_C_plus_plus:
        case DW_LANG_C_plus_plus_03:
        case DW_LANG_C_plus_plus_11:
        case DW_LANG_C_plus_plus_14:
            if (describes_signatures(function, unit)) return CxxNamer().function(function);
            [[fallthrough]];
        default: return std::string(text_attribute(function, DW_AT_name));
    }
}

}  // namespace mpisample::symbols
